"""Check the names in an agent's tool lists, and those of its tools."""

import difflib
import hashlib
import json
from collections.abc import Collection, Iterator

from threadyard.agents.setup import BUILT_ON, Setup
from threadyard.agents.tools.mcp.names import full_name

TASK = "task"
FILE_TOOLS = ("readFile", "writeFile", "listDir")
_WORKSPACE_TOOLS = ("runBash", *FILE_TOOLS, *BUILT_ON)
# With what switches each on. A list may name one that is off, since the same app has a sandbox once it is deployed.
_BUILT_IN = dict.fromkeys(_WORKSPACE_TOOLS, "workspace/") | {"writeTodos": "plan.md", "readSkill": "skills/"}
_BUILT_IN |= dict.fromkeys(("remember", "recall"), "memory.py")


def server_of(setup: Setup, tool: str) -> str | None:
    """The MCP server that a tool of this name would come from. The route's own tools keep their names."""
    if tool in setup.route.tools:
        return None
    return next((server for server in setup.agent.mcp_servers if tool.startswith(f"{server}_")), None)


def is_named(setup: Setup, tool: str, entries: Collection[str]) -> bool:
    """Whether a list names a tool. For an MCP server's tools, an entry may end in *."""
    if tool in entries:
        return True
    is_covered = any(entry.endswith("*") and tool.startswith(entry[:-1]) for entry in entries)
    return is_covered and server_of(setup, tool) is not None


def origin_of(setup: Setup, name: str) -> str:
    """Tell a route's tool from others of its name. Grants store this text, so it must never change."""
    route = setup.route
    if authored := route.tools.get(name):
        return authored.source
    if server := server_of(setup, name):
        spec = setup.agent.mcp_servers[server]
        # A digest, since people are shown this and a URL may hold a key.
        place = hashlib.sha256(json.dumps(spec.url or [spec.command, *(spec.args or ())]).encode()).hexdigest()[:16]
        return f"{name} of the MCP server {server} ({place}) of {route.path}"
    # Every route has the thread's one workspace, but a memory, a plan and skills of its own.
    return f"built-in {name}" if name in _WORKSPACE_TOOLS else f"built-in {name} of {route.path}"


def problems(setup: Setup, active: Collection[str]) -> Iterator[str]:
    """What is wrong with the tools' names. `active` names the built-in tools that the route's files switch on."""
    route, scope = setup.route, setup.agent.tools
    known = sorted({*_BUILT_IN, *active, *route.tools} - {TASK})
    served = [f"{server}_<tool>" for server in setup.agent.mcp_servers]
    lists: dict[str, Collection[str]] = {"allow": scope.allow, "deny": scope.deny, "approve": scope.approve}
    for field, names in (lists | {"constrain": setup.constraints}).items():
        for name in names:
            if name == TASK:
                yield f"{route.source}: tools.{field} cannot name task. Control subagents with delegation."
            elif name not in known and (server := server_of(setup, name)):
                stem = name if field == "constrain" else name.removesuffix("*")
                if (valid := full_name(server, stem.removeprefix(f"{server}_"))) != stem:
                    remedy = "Name each tool in full." if "*" in stem else f"Did you mean {valid}?"
                    yield f"{route.source}: tools.{field} names {name}, which no tool can be called. {remedy}"
            elif name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                remedy = f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join([*known, *served])}."
                yield f"{route.source}: tools.{field} names {name}, which is not a tool of this route. {remedy}"
    for name, tool in route.tools.items():
        if name == TASK or name in active:
            origin = f"gets from {_BUILT_IN[name]}" if name in _BUILT_IN else "reserves"
            yield f"{tool.source}: {name} is a built-in tool, which {route.source} {origin}. Rename this tool."


def warnings(setup: Setup) -> Iterator[str]:
    route, scope = setup.route, setup.agent.tools
    is_subagent = route.key in setup.app.subagent_keys
    for name in scope.approve:
        entry, built_in = f"{route.source}: tools.approve names {name}", name not in route.tools
        if is_named(setup, name, scope.deny):
            yield f"{entry}, which tools.deny removes. Take it out of one of them."
        elif name in setup.constraints:
            yield f"{entry}, but its constraint decides instead. Return Approve() from the constraint."
        elif built_in and is_subagent and not (setup.allows(name) or server_of(setup, name)):
            yield f"{entry}, which this agent does not have as a subagent. Add it to tools.allow."
        elif built_in and name in _WORKSPACE_TOOLS:
            yield f"{entry}, which has its own gate. Even what permissions.allow covers will be asked about."
