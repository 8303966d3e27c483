"""The target passes imitations off as a run's workspace, sandbox and memory, which mypy cannot check."""

import inspect
import re
from pathlib import Path

import pytest

import threadyard
from threadyard.memory.of_run import RunMemory
from threadyard.sandbox.protocol import Sandbox
from threadyard.sandbox.workspace import Workspace
from threadyard.standalone.memory import PlatformMemory
from threadyard.standalone.sandbox import RemoteSandbox
from threadyard.standalone.workspace import RemoteWorkspace

ROOT = Path(threadyard.__file__).parent
# The build refuses the apps that need it.
REFUSED = ROOT / "agents/tools/mcp/stdio.py"


def members(kind):
    return {*dir(kind), *re.findall(r"self\.(\w+)", inspect.getsource(kind))}


def call_shape(method):
    return inspect.iscoroutinefunction(method), [*inspect.signature(method).parameters]


@pytest.mark.parametrize(
    ("real", "imitation", "variable", "users"),
    [
        (Workspace, RemoteWorkspace, "workspace", ["agents/**/*.py"]),
        (RunMemory, PlatformMemory, "memory", ["agents/**/*.py"]),
        (Sandbox, RemoteSandbox, "sandbox", ["sandbox/files.py", "sandbox/seed.py"]),
    ],
)
def test_an_imitation_has_what_is_used_and_is_called_alike(real, imitation, variable, users):
    source = "".join(file.read_text() for pattern in users for file in ROOT.glob(pattern) if file != REFUSED)
    used = members(real) & {*re.findall(rf"{variable}\.([a-z]\w*)", source)}

    assert used
    assert used - members(imitation) == set()
    for name, method in inspect.getmembers(imitation, inspect.isfunction):
        if not name.startswith("_") and inspect.isfunction(original := getattr(real, name, None)):
            assert call_shape(method) == call_shape(original), name
