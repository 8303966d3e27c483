"""Work out which routes each agent delegates to, and by what names."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from threadyard.loading.route import AuthoredTool, Route
from threadyard.loading.yaml_specs import BrokenFile
from threadyard.specs.agent import NAME_HINT, NAME_PATTERN, AgentSpec


class Family:
    """Links agents to their subagents.

    `broken` holds the paths of routes that did not load. They are reported already, so naming one is no problem.
    """

    def __init__(self, routes: Sequence[Route], broken: Collection[str], shared: Mapping[str, AuthoredTool]) -> None:
        self._by_path = {route.path: route for route in routes}
        self._broken = broken
        self._shared = shared
        self.problems: list[str] = []
        self.routes = [linked for route in routes for linked in self._link(route)]
        if not broken and not self.problems:
            reached = {key for route in self.routes for key in route.subagents.values()}
            self.problems += [
                f"{route.source}: is under subagents/, so it is not served, and no agent has it as a subagent. "
                "Move it, or put it straight under an agent's subagents/."
                for route in self.routes
                if not route.served and route.key not in reached
            ]

    def _link(self, parent: Route) -> Iterator[Route]:
        """The route with its subagents, and then the routes made for its inline ones."""
        if not isinstance(agent := parent.entry, AgentSpec):
            yield parent
            return
        children: dict[str, Route] = {}
        registered: Mapping[str, AgentSpec | str] = agent.subagents
        for name, target in registered.items():
            try:
                if child := self._registered(parent, name, target):
                    _add(children, name, child)
            except BrokenFile as error:
                self.problems.append(f"{parent.source}: subagents.{name}: {error}")
        in_folder = self._in_folder(parent)
        for name, child in in_folder.items():
            try:
                if child not in children.values():
                    _add(children, name, child)
            except BrokenFile as error:
                self.problems.append(f"{child.source}: as the subagent {name} of {parent.path}: {error}")
        known = sorted({*registered, *children})
        self.problems += [
            f"{parent.source}: delegation.rules.{name}: there is no such subagent. "
            f"Remove the rule, or use a subagent's name: {', '.join(known) or 'it has none'}."
            for name in agent.delegation.rules
            if name not in known and posixpath.join(_subagents_path(parent), name) not in self._broken
        ]
        yield replace(parent, subagents={name: child.key for name, child in children.items()})
        for child in children.values():
            if child.path not in self._by_path:
                yield from self._link(child)

    def _in_folder(self, parent: Route) -> dict[str, Route]:
        place = _subagents_path(parent)
        return {posixpath.basename(p): route for p, route in self._by_path.items() if posixpath.dirname(p) == place}

    def _registered(self, parent: Route, name: str, target: AgentSpec | str) -> Route | None:
        if isinstance(target, str):
            path = posixpath.join(posixpath.dirname(parent.path), target)
            if path not in self._by_path and path not in self._broken:
                agents = ", ".join(route.path for route in self._by_path.values() if route.kind == "agent")
                raise BrokenFile(f"there is no route {path}. Give a sibling's name, or one of these paths: {agents}.")
            return self._by_path.get(path)
        owners = [route for route in self._by_path.values() if route.entry is target]
        if len(owners) > 1:
            paths = " and ".join(route.path for route in owners)
            raise BrokenFile(f"this Agent is the entry of {paths}. Give the path of the one that you mean.")
        if owners:
            return owners[0]
        if (path := posixpath.join(_subagents_path(parent), name)) in self._by_path:
            raise BrokenFile(f"the name is taken by {self._by_path[path].source}. Rename one of them.")
        return Route(path, "agent", target, f"{parent.source}: subagents.{name}", None, parent.params, self._shared)


def _subagents_path(parent: Route) -> str:
    return posixpath.join(parent.path, "subagents")


def _add(children: dict[str, Route], name: str, child: Route) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise BrokenFile(f"{NAME_HINT}. Rename it.")
    if child.kind != "agent":
        raise BrokenFile(f"{child.path} is a {child.kind}, and only an agent can be a subagent. Use an agent.")
    if name in children:
        raise BrokenFile(f"the name is already registered for {children[name].path}. Rename one of them.")
    for other, route in children.items():
        if route is child:
            raise BrokenFile(f"{child.path} is already registered as {other}. Keep one name, so that one rule applies.")
    children[name] = child
