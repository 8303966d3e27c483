"""Text that UTF-8 cannot hold, in a tool's result."""

import json

import pytest
from langchain_core.messages import ToolMessage

from tests.agents.in_process import running
from threadyard.testing import Script

HEAD = """import os
from dataclasses import dataclass
from pathlib import Path
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.types import Command

NAME, OTHER = (name.decode(errors="surrogateescape") for name in (b"caf\\xe9.txt", b"caf\\xe8.txt"))

@dataclass(frozen=True)
class Sizes:
    by_name: dict
"""
CHAINED = "@tool(description='x')\ndef names(runtime: ToolRuntime):\n    "
NAME = "caf\ufffd.txt"


@pytest.fixture
def call(tmp_path, monkeypatch, scripted, thread):
    async def call(code, files=None):
        """The result as the client gets it, and the stored state. The model must get what is stored."""
        scripted.add(Script().user(thread).call("names").reply("Done."))
        files = {"src/tools/names.py": HEAD + code} | (files or {})
        async with running(tmp_path, files, monkeypatch, scripted.url) as api:
            turn = await api.turn(thread, thread)
            assert turn.text == "Done.", turn
            state = (await api.get(f"/threads/{thread}/state")).json()["values"]
        assert scripted.requests[-1]["messages"][-1]["content"] == ToolMessage(**state["messages"][-2]).text
        return turn.result, state

    return call


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("def names(): return f'Found {NAME} 😀'", f"Found {NAME} 😀"),
        ("def names(): return [{NAME: (Path(NAME), {NAME})}]", [{NAME: [NAME, [NAME]]}]),
        ("def names(): return (name for name in [NAME])", [NAME]),
        ("def names(): return Sizes({NAME: 1, OTHER: 2})", {"by_name": {NAME: 1, f"{NAME} (2)": 2}}),
        (CHAINED + "return {NAME: NAME}", json.dumps({NAME: NAME}, ensure_ascii=False)),
        (CHAINED + "return [{'type': 'text', 'text': NAME}]", [{"type": "text", "text": NAME}]),
        (CHAINED + "return ToolMessage(NAME, artifact={NAME: 1}, tool_call_id=runtime.tool_call_id)", NAME),
    ],
)
async def test_the_rest_of_a_result_arrives(call, code, output):
    result, state = await call(code)

    assert (result["status"], result["output"]) == ("success", output)
    assert state["messages"][-2]["content"] in (output, json.dumps(output, ensure_ascii=False))


@pytest.mark.parametrize(("form", "kind"), [("{}", "dict"), ("[{}]", "ToolMessage")])
async def test_a_commands_message_and_state_arrive(call, form, kind):
    message = f"{kind}(type='tool', content=NAME, tool_call_id=runtime.tool_call_id)"
    command = form.format(f"Command(update={{'messages': [{message}], 'sizes': {{NAME: 1}}}})")
    declared = "from pydantic import BaseModel\n\nclass State(BaseModel):\n    sizes: dict = {}\n"

    result, state = await call(f"{CHAINED}return {command}", {"src/app/coder/state.py": declared})

    assert (result["output"], state["sizes"]) == (NAME, {NAME: 1})


@pytest.mark.parametrize(
    "code",
    [
        "def names(): raise ValueError(f'{NAME} is bad')",
        CHAINED + "raise ToolException(f'{NAME} is bad')\nnames.handle_tool_error = True",
    ],
)
async def test_the_rest_of_an_error_arrives(call, code, caplog):
    # pytest-xdist cannot pass on a captured log that has a surrogate.
    caplog.set_level("CRITICAL", "threadyard")
    result, _ = await call(code)

    assert result["status"] == "error"
    assert result["output"].replace("?", "\ufffd").endswith(f"{NAME} is bad")


async def test_a_name_that_is_not_utf8_is_listed_with_its_byte_escaped(api, scripted, thread):
    script = Script().user(thread).call("runBash", command=r"touch $(printf 'caf\351.txt')")
    scripted.add(script.call("listDir").reply("", quote_result=True))

    turn = await api.turn(thread, thread)

    assert turn.results[-1]["output"] == json.loads(turn.text) == [r"caf\xe9.txt", "notes"]
