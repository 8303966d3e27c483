"""Add the tools that an Agent names in code to those of its route, so that the same rules hold for them all."""

import re
from collections.abc import Iterator
from dataclasses import replace

from langchain_core.tools import BaseTool

from threadyard.loading.agent import Agent
from threadyard.loading.entries import is_tool
from threadyard.loading.route import AuthoredTool, Route

_NAME = re.compile("[A-Za-z0-9_-]{1,64}")


def with_extra_tools(route: Route, problems: list[str]) -> Route:
    """The route with its agent's `extra_tools`, and the tools of its middleware. What is wrong goes in `problems`."""
    if not isinstance(agent := route.entry, Agent):
        return route
    tools = dict(route.tools)
    for field, target in _listed(agent):
        name = target.name if isinstance(target, BaseTool) else getattr(target, "__name__", "")
        place = f"{route.source}: {field}"
        if not is_tool(target):
            problems.append(f"{place}: a {type(target).__name__} is no tool. Give a function or a LangChain tool.")
        elif not _NAME.fullmatch(name):
            problems.append(
                f"{place}: {name or type(target).__name__} cannot be a tool's name, which is up to 64 letters, digits, "
                "- and _. Rename the tool, or define it with def."
            )
        elif name in tools:
            problems.append(f"{place}: the name {name} is taken by {tools[name].source}. Rename or remove one of them.")
        else:
            # Grants store the source, so it does not depend on a position in a list.
            tools[name] = AuthoredTool(name, f"{place}.{name}", target)
    return replace(route, tools=tools)


def _listed(agent: Agent) -> Iterator[tuple[str, object]]:
    yield from (("extra_tools", tool) for tool in agent.extra_tools)
    yield from (("middleware", tool) for each in agent.middleware for tool in getattr(each, "tools", ()))
