"""Hold an operation until a rule or a person allows it.

LangGraph's `interrupt()` hands out answers by position, so a prompt that a grant has made needless would pass its
answer to the next. The gate names each prompt by its content, and looks the answer up by that name.
"""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from langchain_core.runnables import ensure_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from threadyard.permissions import PARENT_CALL, PermissionDenied
from threadyard.permissions.grants import Grants, OwnGrants
from threadyard.permissions.policy import Allowed, Denied, Key, PathKey, Policy, Unknown, Verdict
from threadyard.specs.base import JsonObject
from threadyard.storage.pauses import Decision, Prompt

_ONCE_CUT, _CUT_AT = ("argsPreview", "inputPreview", "oldContent", "newContent"), 500
_QUICK_TO_JUDGE = 1024


class _Exact(NamedTuple):
    """What `always` grants, where the rule for the operation would also cover things that were not shown.

    It is stored under a gate of its own, which an earlier release does not read.
    """

    identity: str
    wording: str


class Gate:
    """One run's permission gate. Each check returns if allowed, raises PermissionDenied, or pauses the run."""

    def __init__(
        self, policy: Policy, grants: Grants, tenant: str, decisions: Mapping[str, Decision], *, can_pause: bool
    ) -> None:
        self._policy = policy
        self._grants = grants
        self._tenant = tenant
        self._decisions = decisions
        self._can_ask = can_pause and policy.mode == "interactive"
        self.asked: dict[str, Prompt] = {}
        """By LangGraph's interrupt id. Any other interrupt is a graph's own, whatever its value looks like."""

    def has_rule_for(self, key: Key, subject: str) -> bool:
        """Whether the rules alone let an operation pass, with no person ever asked."""
        return isinstance(self._policy.judge(key, subject), Allowed)

    async def command(self, line: str) -> None:
        await self._check("command", "bash", line, {"command": line})

    async def path(self, operation: PathKey, path: str) -> None:
        await self._check("path", operation, path, {"operation": operation, "path": path})

    async def screen_path(
        self, operation: PathKey, given: str, resolved: str, resolve: Callable[[str], Awaitable[str]]
    ) -> None:
        """Refuse a denied path, whether or not it needs approval."""
        if denied := await self._policy.path_denial(operation, given, resolved, resolve):
            raise PermissionDenied(denied.message(operation))

    async def path_filter(
        self, operations: Sequence[PathKey], resolve: Callable[[str], Awaitable[str]]
    ) -> Callable[[str], bool]:
        """A test of whether a rule denies any of these operations on a resolved path."""
        return await self._policy.path_filter(operations, resolve)

    async def tool(self, name: str, origin: str, args: Mapping[str, object]) -> None:
        """`origin` tells the tool from every other of its name."""
        await self.tool_as(name, {name: origin}, args)

    async def tool_as(
        self, name: str, origins: Mapping[str, str], args: Mapping[str, object], reason: str = ""
    ) -> None:
        """Check a call by the rules and grants of each tool in `origins`. A person is asked about it only once."""
        text = json.dumps(args, ensure_ascii=False, separators=(",", ":"), default=str)
        detail: JsonObject = {"toolName": name, "argsPreview": text}
        for each in origins:
            self._screen("tool", each)
        if any(f"perm-{_operation('tool', each)}{_content(detail, text)}" in self._decisions for each in origins):
            return
        for each, origin in origins.items():
            exact = _Exact(origin, f"every call of {origin}, with any arguments, and no other tool named {each}")
            await self._check("tool", "tool", each, detail, whole=text, exact=exact, reason=reason)

    async def subagent(
        self, parent_route_id: str, name: str, child_route_id: str, input: str, reason: str | None, call_id: str
    ) -> None:
        edge = _edge(parent_route_id, name)
        detail: JsonObject = {
            "parentRouteId": parent_route_id,
            "subagentName": name,
            "subagentRouteId": child_route_id,
            "inputPreview": input,
        }
        if reason:
            detail["reason"] = reason
        exact = _Exact(
            json.dumps([parent_route_id, name, child_route_id], ensure_ascii=False, separators=(",", ":")),
            f"any work that {parent_route_id} gives to {child_route_id} as {name}",
        )
        await self._check("subagent", "subagent", edge, detail, whole=input, call_id=call_id, exact=exact)

    async def memory(self, namespace: str, old_id: str, old: str, new: str, *, ask: bool) -> None:
        """Check the replacing of a fact in memory. Where nobody can be asked, only a rule stops it."""
        if not (ask and self._can_ask):
            self._screen("memory", namespace)
            return
        detail: JsonObject = {
            "namespace": namespace,
            "oldId": old_id,
            "oldContent": old,
            "newContent": new,
        }
        # With no route in it, a namespace's beginning is that of other routes' memories too.
        has_route = any(part.startswith("route=") for part in namespace.split("|"))
        exact = (
            None if has_route else _Exact(namespace, f"replacing any fact in {namespace}, and in no other namespace")
        )
        await self._check("memory", "memory", namespace, detail, whole=new, exact=exact)

    def screen_tool(self, name: str) -> None:
        """Refuse a denied tool call, whether or not it needs approval."""
        self._screen("tool", name)

    def screen_subagent(self, parent_route_id: str, name: str) -> None:
        self._screen("subagent", _edge(parent_route_id, name))

    def _screen(self, key: Key, subject: str) -> Allowed | Unknown:
        """Raise if a rule or a person has said no. A refusal stands, whatever has come to allow the call since."""
        verdict = self._policy.judge(key, subject)
        if isinstance(verdict, Denied):
            raise PermissionDenied(verdict.message(key))
        refused = (prompt_id for prompt_id, decision in self._decisions.items() if decision == "deny")
        if any(prompt_id.startswith(f"perm-{_operation(key, subject)}") for prompt_id in refused):
            raise PermissionDenied("Permission denied: the user refused this. Do not try to get around the refusal.")
        return verdict

    async def _check(
        self,
        kind: str,
        key: Key,
        subject: str,
        detail: JsonObject,
        *,
        whole: str = "",
        call_id: str | None = None,
        exact: _Exact | None = None,
        reason: str = "",
    ) -> None:
        """The `reason` is shown, but is no part of the prompt's id, which must stay what earlier releases made it."""
        verdict: Verdict = await _judging(subject, partial(self._screen, key, subject))
        if isinstance(verdict, Allowed):
            return
        # A refusal covers the operation, and an approval only these very arguments.
        digest = _operation(key, subject) + _content(detail, whole)
        if f"perm-{digest}" in self._decisions:
            return
        if granted := await self._grants.patterns(self._tenant, key):
            verdict = await _judging(subject, partial(self._policy.judge, key, subject, granted))
        if not isinstance(verdict, Unknown):
            return
        if exact and exact.identity in await self._grants.patterns(self._tenant, f"exact-{key}"):
            return
        if not self._can_ask:
            raise PermissionDenied(
                f"Permission denied: this needs approval, and nobody can be asked. {_way(key, verdict)}"
            )
        value: JsonObject = {
            "interruptId": f"perm-{digest}",
            "type": "permission-request",
            "kind": kind,
            "detail": {**detail, **({"reason": reason} if reason else {}), "suggestedPattern": verdict.suggestion},
        }
        if call_id := call_id or PARENT_CALL.get():
            value["callId"] = call_id
        grant: tuple[str, str] | None = (key, verdict.suggestion) if verdict.grantable else None
        if exact:
            grant, value["alwaysCovers"] = (f"exact-{key}", exact.identity), exact.wording
        if grant is None:
            value["grantable"] = False
        # LangGraph takes answers by id, and passes them on to a RemoteGraph, only if each id has 32 digits.
        short = hashlib.sha256(digest.encode()).hexdigest()[:32]
        ours, own = (None, grant) if isinstance(self._grants, OwnGrants) else (grant, None)
        self.asked[short] = Prompt(
            id=f"perm-{digest}", key=short, value=value, permission=True, grant=ours, own_grant=own
        )
        raise GraphInterrupt([Interrupt(value, id=short)])


def _edge(parent_route_id: str, name: str) -> str:
    return json.dumps([parent_route_id, name], ensure_ascii=False, separators=(",", ":"))


async def _judging(subject: str, judge: Callable[[], Verdict]) -> Verdict:
    """Judge an operation without blocking the loop.

    A very long command can take seconds to read, for which other threads' turns must not stand still.
    """
    return await asyncio.to_thread(judge) if len(subject) > _QUICK_TO_JUDGE else judge()


def _operation(key: Key, subject: str) -> str:
    """Identify the operation that is being checked.

    The namespace holds the task's id and those of its parents, which are the same when the task is run again.
    """
    return _digest(ensure_config().get("configurable", {}).get("checkpoint_ns"), key, subject)


def _content(detail: JsonObject, whole: str) -> str:
    """Identify what a prompt shows.

    Earlier releases cut long texts short. So does this, or the answer to a prompt that they parked would be lost.
    """
    cut = {name: f"{text[:_CUT_AT]}…" for name in _ONCE_CUT if len(text := str(detail.get(name, ""))) > _CUT_AT}
    return _digest({**detail, **cut}, whole)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _way(key: Key, verdict: Unknown) -> str:
    if verdict.grantable:
        return f"To allow it, add {verdict.suggestion!r} to permissions.allow.{key} in threadyard.yaml."
    return (
        "No rule in permissions.allow.bash covers a line like this. "
        "Use plain commands, with no redirection to a file, assignment or computed name."
    )
