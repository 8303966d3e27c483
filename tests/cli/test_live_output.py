import io
import json

import pytest
from rich.console import Console

from tests.forking import Forked
from tests.patience import PATIENCE
from tests.serving import THREADYARD, environment
from threadyard.agents.tools.terminal import render
from threadyard.cli.threads.live_output import LiveOutput
from threadyard.testing import Script

ESCAPES = r"printf '\033[31mred\033[0m\033]0;title\007\n\302\233\n'"
SHOWN = "│ red\n│ \\x9b\n│ last\n"


@pytest.mark.parametrize("program", ["run", "chat"])
def test_output_is_printed_live_and_once_and_escapes_stay_off_the_terminal(shared_server, scripted, tmp_path, program):
    typed, out, err = (tmp_path / name for name in ("typed", "out", "err"))
    command = f"{ESCAPES}; until grep -q '^│ red' {out} {err}; do sleep 0.02; done; printf last >&2; exit 3"
    scripted.add(Script().user(text := f"cli build {program}").call("runBash", command=command).reply("Built."))
    typed.write_text(f"{text}\n")
    arguments = [THREADYARD, program, "/coder", "--url", shared_server.url, *(["-m", text] if program == "run" else [])]
    with typed.open() as stdin, out.open("w") as stdout, err.open("w") as stderr:
        process = Forked(arguments, cwd=tmp_path, env=environment(), stdin=stdin, stdout=stdout, stderr=stderr)
        assert process.wait(PATIENCE) == 0, err.read_text()
    if program == "run":
        assert (json.loads(out.read_text())["messages"][-1]["content"], err.read_text()) == ("Built.", SHOWN)
    else:
        assert f"\n{SHOWN}← (exit code 3)\nBuilt." in out.read_text()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_lines_stay_whole_and_only_a_terminal_shows_an_unfinished_one(is_terminal, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    console = Console(file=(screen := io.StringIO()), force_terminal=is_terminal, width=20, soft_wrap=True)
    output = LiveOutput(console)
    for call, text in [("a", "\x1b[3"), ("b", "other\n"), ("a", "2m10%"), ("a", "\r50% " + "#" * 30)]:
        output.show({"id": call, "stream": "stdout", "text": text})
    assert render(screen.getvalue()) == "│ other\n" + ("│ 50% " + "#" * 13 + "…") * is_terminal
    output.show({"id": "a", "stream": "stdout", "text": "\r\x1b[Kdone"})
    assert (output.finish({"id": "a"}), output.finish({"id": "short"})) == (True, False)
    assert render(screen.getvalue()) == "│ other\n│ done\n"
