"""The JavaScript SDK's clients of a whole thread's streams, in Node.js."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.npm import node_modules
from tests.patience import PATIENCE
from threadyard.testing import Script

HERE = Path(__file__).parent


def run(*command):
    done = subprocess.run(command, cwd=HERE, capture_output=True, text=True, check=False, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("transport", ["sse", "websocket"])
def test_javascripts_clients_stream_turns_and_answer_an_interrupt_after_a_reload(full_server, scripted, transport):
    scripted.add(Script().user("Add in JavaScript.").call("add", a=1, b=2).reply("It is three."))
    node_modules()
    seen = run("node", "thread_stream.mjs", f"{full_server.url}/langgraph", transport)
    assert json.loads(seen) == {
        "texts": ["", "It is three."],
        "output": 4,
        "types": ["human", "ai", "tool", "ai"] * 2,
        "calls": [["add", "finished"]] * 2,
        "asked": [{"question": "which?"}],
        "answered": [["this", "second"], []],
        "joined": ["started", "run_done"] * 2,
    }
