import os
import re
import time
from functools import partial

import hypothesis
import pytest
from hypothesis import strategies as st

from tests.agents.in_process import CODER_FILE, running
from threadyard.agents.tools.excerpts import excerpts
from threadyard.testing import Script

TOOLS = {
    "src/tools/dump.py": 'def dump(size: int) -> str:\n    """Dump."""\n    return "<" + "x" * (size - 2) + ">"\n',
    "src/tools/fail.py": 'def fail() -> str:\n    """Fail."""\n    raise ValueError("<" + "x" * 1500 + ">")\n',
    "src/tools/update.py": '''
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command


@tool
def update(form: str, runtime: ToolRuntime) -> Command:
    """Update."""
    fields = {"content": "<" + "x" * 1500 + ">", "tool_call_id": runtime.tool_call_id}
    command = Command(update={"messages": [{"role": "tool", **fields} if form == "dict" else ToolMessage(**fields)]})
    return [command] if form == "list" else command
''',
}


@pytest.fixture
def app(tmp_path, monkeypatch, scripted):
    def start(settings="", files=None):
        config = f"permissions: {{mode: bypass}}\ntoolOutput: {{offloadThresholdChars: 1000, {settings}}}\n"
        files = {"workspace/": ""} if files is None else files
        return running(tmp_path, TOOLS | {"threadyard.yaml": config} | files, monkeypatch, scripted.url)

    return start


@pytest.fixture
def call(scripted, thread):
    async def call(api, tool, **arguments):
        """The result as the client gets it, and as the model does."""
        scripted.add(Script().user(thread).call(tool, **arguments).reply("Done."))
        turn = await api.turn(thread, thread)
        return turn.result, scripted.requests[-1]["messages"][-1]["content"]

    return call


@pytest.fixture
def saved(tmp_path):
    return lambda stub: next(tmp_path.glob(".threadyard/workspaces/*/workspace")) / path_in(stub)


def path_in(stub):
    return re.search(r"tool-outputs/\S+", stub)[0]


def age(file, seconds):
    os.utime(file, (time.time() - seconds,) * 2)


@pytest.mark.parametrize(("settings", "shown"), [("previewChars: 50", 50), ("", 1000)])
async def test_the_preview_of_one_huge_line_is_bounded(app, call, saved, settings, shown):
    async with app(settings) as api:
        result, stub = await call(api, "dump", size=100_000)

    half = "x" * (shown // 2 - 1)
    assert f"\n<{half}\n[…]\n{half}>\n" in stub
    assert len(stub) < shown + 300
    assert saved(stub).read_text() == result["output"]
    assert len(result["output"]) == 100_000


@pytest.mark.parametrize(
    ("settings", "command", "preview"),
    [
        ("previewLines: 4", "seq 1000", "1 2 […] 999 1000"),
        ("previewLines: 1", "seq 1000", "[…] 1000"),
        ("previewLines: 4", "seq 1000; seq 2000 3000 >&2", "1 […] 1000 --- stderr --- 2000 […] 3000"),
        ("previewLines: 5", "seq 1000; echo oh >&2", "1 2 […] 999 1000 --- stderr --- oh"),
        ("previewLines: 5", "echo ok; seq 1000 >&2", "ok --- stderr --- 1 2 […] 999 1000"),
        ("previewLines: 2", "seq 1000 >&2", "--- stderr --- 1 […] 1000"),
        ("previewChars: 8", "seq -s, 1000; seq -s, 5 999 >&2", "1, […] 00 --- stderr --- 5, […] 99"),
        ("previewLines: 2", r"printf '\033[1m'; seq 1000; printf 'wait\rPASS'", "1 […] PASS"),
    ],
)
async def test_a_preview_has_the_start_and_the_end_of_each_stream(app, call, saved, settings, command, preview):
    async with app(settings) as api:
        _, stub = await call(api, "runBash", command=command)

    assert " ".join(stub.split("\n")[3:-1]) == preview
    assert "\x1b" not in saved(stub).read_text()


async def test_output_that_could_not_be_saved_keeps_the_end_of_stdout_too(app, call):
    async with app(files={"workspace/tool-outputs": "file"}) as api:
        _, shown = await call(api, "runBash", command="seq 1000; echo PASS; seq 1000 >&2")

    assert "PASS\n--- stderr ---\n1\n" in shown


@hypothesis.settings(derandomize=True, deadline=None, max_examples=300)
@hypothesis.given(st.lists(st.text("ab\n"), min_size=1, max_size=2), st.integers(0, 12), st.integers(0, 40))
def test_any_excerpts_stay_within_their_limits_and_are_the_ends_of_their_texts(texts, lines, chars):
    found = excerpts(texts, lines, chars)

    pieces = [piece for each in found for piece in (each.start, each.end) if piece]
    assert sum(map(len, pieces)) <= chars
    assert sum(len(piece.split("\n")) for piece in pieces) <= lines
    for text, (start, left_out, end) in zip(texts, found, strict=True):
        assert left_out >= 0
        assert start + text[len(start) : len(start) + left_out] + end == text


async def test_an_agent_with_no_shell_can_read_back_more_than_an_ordinary_file(app, call):
    async with app(files={"workspace/": "", CODER_FILE: "model: gpt-5.4\ntools: {deny: [runBash]}"}) as api:
        result, stub = await call(api, "dump", size=300_000)
        assert "runBash" not in stub
        assert (await call(api, "readFile", path=path_in(stub)))[1] == result["output"]


@pytest.mark.parametrize(("settings", "size"), [("", 1000), ("noOffloadTools: [dump]", 5000)])
async def test_a_small_or_exempt_result_stays_whole(app, call, settings, size):
    async with app(settings) as api:
        assert len((await call(api, "dump", size=size))[1]) == size


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"workspace/": "", CODER_FILE: "model: gpt-5.4\ntools: {deny: [readFile]}"},
        {"workspace/tool-outputs": "file"},
    ],
)
async def test_a_result_that_could_not_be_read_back_is_cut_to_its_ends(app, call, files):
    async with app(files=files) as api:
        result, shown = await call(api, "dump", size=5000)

    assert re.fullmatch(r"<x{499}\n\[4,000 characters are left out[^\n]*\nx{499}>", shown)
    assert len(result["output"]) == 5000


@pytest.mark.parametrize(
    ("tool", "arguments", "status"),
    [("fail", {}, "error"), *(("update", {"form": form}, "success") for form in ("message", "dict", "list"))],
)
async def test_errors_and_results_within_commands_are_saved_too(app, call, saved, tool, arguments, status):
    async with app("previewChars: 50") as api:
        result, stub = await call(api, tool, **arguments)

    assert (result["status"], saved(stub).read_text()) == (status, result["output"])
    assert result["output"].endswith("x" * 1500 + ">")
    assert len(stub) < 400


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ("ttl: 1h, gcThrottle: 0s", [True, False, True]),
        ("maxSize: 4Ki, gcThrottle: 0s", [True, False, True]),
        ("maxSize: 1Ki, ttl: 1h, gcThrottle: 1h", [True, True, True]),
    ],
)
async def test_clean_up_removes_what_was_least_recently_used(app, call, saved, settings, kept):
    async with app(settings) as api:
        dump = partial(call, api, "dump", size=2000)
        stubs = [(await dump())[1], (await dump())[1]]
        age(saved(stubs[0]), 9000)
        age(saved(stubs[1]), 7200)
        await call(api, "readFile", path=path_in(stubs[0]))
        stubs.append((await dump())[1])

    assert [saved(stub).exists() for stub in stubs] == kept


async def test_parallel_results_outlive_a_budget_that_is_too_small_for_them(app, scripted, thread, saved):
    scripted.add(Script().user(thread).call("dump", size=2000).also("dump", size=3000).reply("Done."))

    async with app("maxSize: 1Ki, gcThrottle: 0s") as api:
        await api.turn(thread, thread)

    assert [saved(each["content"]).stat().st_size for each in scripted.requests[-1]["messages"][-2:]] == [2000, 3000]
