import re

import pytest

from tests.serving import write_app
from threadyard.agents.programs.builder import build_programs
from threadyard.errors import StartupError
from threadyard.loading.app import load_app

CONTEXTS = "from threadyard import Context, SyncContext\n"


def test_all_that_is_wrong_with_tools_and_their_lists_is_reported_together(tmp_path):
    tools = {
        "bare": "def bare(x): ...",
        "starred": "def starred(*xs: int): ...",
        "plain": CONTEXTS + "def plain(ctx: Context): ...",
        "awaits": CONTEXTS + "async def awaits(ctx: SyncContext): ...",
        "unread": "def unread(x: 'Missing'): ...",
        "odd": "import threading\ndef odd(x: threading.Thread): ...",
        "readFile": "def readFile(): ...",
        "task": "def task(): ...",
    }
    files = {f"src/app/a/tools/{name}.py": code for name, code in tools.items()}
    files |= {"src/app/a/agent.yaml": "model: gpt-5.4\ntools: {deny: [runbash], allow: [task]}", "workspace/": ""}

    with pytest.raises(StartupError) as raised:
        build_programs(load_app(write_app(tmp_path, files)))

    for problem in [
        "bare.py: parameter x: it has no type hint",
        "starred.py: parameter xs:",
        "plain.py: parameter ctx: a plain function",
        "awaits.py: parameter ctx: a SyncContext",
        "unread.py: the hints",
        "odd.py: a parameter of odd has no JSON form",
        "readFile.py: readFile is a built-in tool, which src/app/a/agent.yaml gets from workspace/",
        "task.py: task is a built-in tool",
        "Did you mean runBash?",
        "tools.allow cannot name task",
    ]:
        assert problem in str(raised.value)


def test_each_approval_that_has_no_effect_is_warned_of(tmp_path, caplog):
    code = """from threadyard import Agent, Tools
agent = Agent(model="gpt-5.4", subagents={"child": "b"}, tools=Tools(
    approve=["denied", "judged", "sound", "runBash"], deny=["denied"], constrain={"judged": bool}
))"""
    files = {f"src/tools/{name}.py": f"def {name}(): ..." for name in ("denied", "judged", "sound")}
    files |= {"src/app/a/index.py": code, "src/app/b/agent.yaml": "model: gpt-5.4\ntools: {approve: [writeFile]}"}

    build_programs(load_app(write_app(tmp_path, files | {"workspace/": ""})))

    assert [re.split(r"\. |: commands", message)[0] for message in caplog.messages] == [
        "src/app/a/index.py: tools.approve names denied, which tools.deny removes",
        "src/app/a/index.py: tools.approve names judged, but its constraint decides instead",
        "src/app/a/index.py: tools.approve names runBash, which has its own gate",
        "src/app/b/agent.yaml: tools.approve names writeFile, which this agent does not have as a subagent",
    ]
