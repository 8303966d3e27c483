import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadyard.agents.tools.terminal import render
from threadyard.testing import Script

seeded = settings(derandomize=True, deadline=None, max_examples=300)
plain = st.text(st.characters(exclude_categories=["Cc", "Cs"]) | st.just("\t"), max_size=8)
moves = st.builds("\x1b[{}{}".format, st.sampled_from(["", 0, 1, 2, "2;9", "9" * 12]), st.sampled_from("ABCDEFGHJKsu"))
pieces = plain | moves | st.sampled_from(["\r", "\n", "\b", "\a", "\x1b", "\x1b[", "\x1b]", "\x1b[?1049h", "\x1b8"])


async def test_the_model_gets_what_a_terminal_would_show_and_the_client_gets_the_bytes(api, scripted, thread):
    command = r"for i in $(seq 3000); do printf '\r\033[32m%s of 3000\033[0m' $i; done; printf 'no\b\bok\r\n' >&2"
    scripted.add(Script().user(thread).call("runBash", command=command).reply("", quote_result=True))

    turn = await api.turn(thread, thread)

    assert json.loads(turn.text) == {"stdout": "3000 of 3000", "stderr": "ok\n", "exitCode": 0}
    stdout = "".join(f"\r\x1b[32m{i} of 3000\x1b[0m" for i in range(1, 3001))
    assert turn.result["output"] == {"stdout": stdout, "stderr": "no\b\bok\r\n", "exitCode": 0}


async def test_a_file_is_read_as_it_is(api, scripted, thread):
    content = "a\r\nb\rc\x1b[31m\b"
    script = Script().user(thread).call("writeFile", path="raw", content=content)
    scripted.add(script.call("readFile", path="raw").reply("Read."))

    await api.turn(thread, thread)

    assert scripted.requests[-1]["messages"][-1]["content"] == content


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("10%\r100%\n", "100%\n"),
        ("working\rok", "okrking"),
        ("working\r\x1b[Kok\r", "ok"),
        ("working\x1b[2K\x1b[1Gok", "ok"),
        ("abcd\b\b\x1b[1K", "   d"),
        ("a\r\n\r\nb\r\r\n", "a\n\nb\n"),
        ("\b\bN\bN_\ba", "Na"),
        ("\x1b[1;38:5:9mred\x1b(B\x1b[m\tx\a\x1b[?25h\x1b[2 q", "red\tx"),
        ("a: 1\nb: 1\n\x1b[2Aa: 2\x1b[2B\rdone", "a: 2\nb: 1\ndone"),
        ("kept\none\ntwo\n\x1b[2F\x1b[Jnew\n", "kept\nnew\n"),
        ("a\nb\x1bM\rc\x1b[Ed", "c\nd"),
        ("a\x1b[3Cb\x1b[2Dc", "a  cb"),
        ("a\x1b7\nstatus\x1b8b", "ab\nstatus"),
        ("old\nold\n\x1b[H\x1b[2J\x1b[3Jnew\x1b[3;2Hx", "new\n\n x"),
        ("a\nbc\nd\x1b[A\r\x1b[1J", "\n c\nd"),
        ("before\n\x1b[?1049h\x1b[H\x1b[2Jeditor\x1b[?1049lafter", "before\nafter"),
        ("\x1b]0;title\aa \x1b]8;;file:///x\x1b\\link\x1b]8;;\x1b\\", "a link"),
        ("\x1b]0;never ended\nnext\x1b[3", "\nnext"),
        ("abcd\r\x1b[2X\nx\x1b[1dy", " ycd\nx"),
        ("old\x1bcnew\n\x1b[?1049hstopped", "new\nstopped"),
        ("a\0b\x1b[m", "a\0b"),
    ],
)
def test_output_is_shown_as_on_a_terminal(written, shown):
    assert render(written) == shown


def test_plain_text_is_not_even_copied():
    text = "a\tb  \n" * 1000

    assert render(text) is text


def test_a_long_line_is_not_wrapped():
    assert render("\x1b[1m" + "x" * 100_000 + "\ry") == "y" + "x" * 99_999


@pytest.mark.parametrize(
    "written",
    [
        "\x1b[999999999Cx\n" * 50_000,
        "\x1b[999999999;999999999Hx" * 20_000,
        "\x1b[900Cx\n" * 50_000,
        "\x1b[" + "9" * 500_000 + "Cx",
        "x" * 500_000 + "\x1b[1K" * 100_000,
        "x" * 500_000 + "\x1b[2Kx" * 100_000,
        "\n" * 200_000 + "\x1b[1J" * 100_000,
        "\x1b]" * 200_000,
    ],
    ids=lambda written: ascii(written[-12:]),
)
def test_hostile_sequences_cannot_blow_the_output_up(written):
    assert len(render(written)) <= 2 * len(written) + 10_000


@seeded
@given(st.lists(plain), st.sampled_from(["\n", "\r\n"]))
def test_colours_and_line_ends_change_no_text(lines, end):
    assert render(end.join(f"\x1b[31m{line}\x1b[0m" for line in lines)) == "\n".join(lines)


@seeded
@given(plain, st.lists(st.lists(plain, min_size=1, max_size=4), min_size=1))
def test_only_the_last_frame_of_a_redrawn_block_is_left(heading, frames):
    drawn = ["".join(f"{line}\n" for line in frame) for frame in frames]
    erased = [text + "\x1b[1A\x1b[2K" * text.count("\n") for text in drawn[:-1]]

    assert render(f"{heading}\n{''.join(erased)}{drawn[-1]}") == f"{heading}\n{drawn[-1]}"


@seeded
@given(st.lists(pieces, max_size=30).map("".join))
def test_any_output_becomes_bounded_plain_text(written):
    shown = render(written)

    assert not re.search("[\r\b\a\x1b]", shown)
    assert len(shown) <= 2 * len(written) + 10_000
