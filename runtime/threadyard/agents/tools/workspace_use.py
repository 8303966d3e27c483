"""Tell from a tool's source whether it reads or changes the workspace.

It has to be known before the tool starts. Stopping a tool at its first file, behind a call that waits for a person,
would make it do its earlier work twice. And to count every tool that has a context would end their parallelism.
"""

import ast
import inspect
from collections.abc import Collection
from contextlib import suppress
from enum import IntEnum

from langchain_core.tools import BaseTool

from threadyard.agents.setup import Setup
from threadyard.agents.tools.authored import FunctionTool, function_of, tools_of
from threadyard.agents.tools.scope import server_of
from threadyard.errors import StartupError

_READING = ("read_text", "read_bytes", "list")


class Use(IntEnum):
    NONE = 0
    READS = 1
    CHANGES = 2

    def conflicts_with(self, other: "Use") -> bool:
        return Use.NONE not in (self, other) and Use.CHANGES in (self, other)


_BUILT_IN = {"runBash": Use.CHANGES, "writeFile": Use.CHANGES, "readFile": Use.READS, "listDir": Use.READS}
_BUILT_IN |= {"editFile": Use.CHANGES, "searchFiles": Use.READS, "findFiles": Use.READS}


class Uses:
    """How each tool of an agent uses the workspace."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        uses = {name: use for name, use in _BUILT_IN.items() if setup.offers(name)}
        # The capability that offers the authored tools reports their faults.
        with suppress(StartupError):
            denied = setup.agent.tools.deny
            uses |= {name: use_of(tool) for name, tool in tools_of(setup.route).items() if name not in denied}
        self._uses = {name: use for name, use in uses.items() if use is not Use.NONE}

    @property
    def names(self) -> Collection[str]:
        """The tools that use it, but for those of MCP servers."""
        return self._uses.keys()

    def of(self, tool: str) -> Use:
        # A server's own word that a tool only reads is not taken.
        if (server := server_of(self._setup, tool)) and self._setup.agent.mcp_servers[server].command:
            return Use.CHANGES
        return self._uses.get(tool, Use.NONE)


def use_of(tool: BaseTool) -> Use:
    """How a tool uses the workspace, judged by the whole file that defines its function."""
    contexts = tool.signature.context_parameters if isinstance(tool, FunctionTool) else ()
    function = inspect.unwrap(function_of(tool))
    try:
        lines, _ = inspect.findsource(function)
        return use_in("".join(lines), contexts)
    except (OSError, TypeError, SyntaxError):
        return Use.CHANGES if contexts else Use.NONE


def use_in(source: str, parameters: Collection[str]) -> Use:
    """How some source uses the workspace.

    `parameters` hold a context. One that is handed on may be used for anything.
    """
    nodes = list(ast.walk(ast.parse(source)))
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    names = set(parameters)
    while found := {name for node in nodes if (name := _assigned_context(node, names))} - names:
        names |= found
    return max((_use(node, parents, names) for node in nodes if _is_context(node, names)), default=Use.NONE)


def _is_context(node: ast.AST, names: Collection[str]) -> bool:
    match node:
        case ast.Name(name, ast.Load()):
            return name in names
        case ast.Call(ast.Name("current_context") | ast.Attribute(attr="current_context")):
            return True
        case ast.Call(ast.Attribute(owner, "blocking")):
            return _is_context(owner, names)
    return False


def _assigned_context(node: ast.AST, names: Collection[str]) -> str | None:
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=ast.expr() as value):
            return name if _is_context(value, names) else None
    return None


def _use(context: ast.AST, parents: dict[ast.AST, ast.AST], names: Collection[str]) -> Use:
    match parent := parents[context]:
        case ast.Attribute(attr="fs"):
            method = parents[parent]
            return Use.READS if isinstance(method, ast.Attribute) and method.attr in _READING else Use.CHANGES
        case ast.Attribute(attr=member):
            return Use.CHANGES if member == "sandbox" else Use.NONE
        case ast.If(test) | ast.IfExp(test) | ast.Assert(test) if test is context:
            return Use.NONE
        case ast.Compare() | ast.UnaryOp():
            return Use.NONE
    return Use.NONE if _assigned_context(parent, names) else Use.CHANGES
