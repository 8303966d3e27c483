"""Store what comes of a parked turn's prompts: who was asked what, who answered, and the grants that they gave."""

from pydantic import JsonValue
from sqlalchemy import Connection

from threadyard.storage import audit, grants
from threadyard.storage.fence import Lease
from threadyard.storage.pauses import Pause, Prompt, Resumption

# A prompt's other fields quote arguments, a subagent's task or a memory, which the trail must not keep.
_NAMES = {
    "command": "command",
    "operation": "operation",
    "path": "path",
    "toolName": "tool",
    "subagentName": "subagent",
    "namespace": "namespace",
}


def record_requests(connection: Connection, lease: Lease, pause: Pause) -> None:
    for prompt in pause.prompts:
        if prompt.permission:
            _record(connection, lease, "approval.requested", _described(prompt))


def store_answers(connection: Connection, lease: Lease, pause: Pause, resumption: Resumption) -> None:
    """`lease` is that of the run which acts on the answers, and whose caller gave them."""
    for prompt in pause.prompts:
        if prompt.permission and (decision := resumption.decisions.get(prompt.id)):
            _record(connection, lease, "approval.answered", {**_described(prompt), "decision": decision})
            if decision == "always" and prompt.grant:
                _grant(connection, lease, pause.tenant, *prompt.grant)
        elif prompt.key in resumption.values:
            review = _review(prompt.value.get("detail"), resumption.values[prompt.key])
            _record(connection, lease, "interrupt.answered", {"prompt": prompt.id, **review})


def _grant(connection: Connection, lease: Lease, tenant: str, gate: str, pattern: str) -> None:
    if pattern not in grants.patterns(connection, tenant, gate):
        grants.add(connection, tenant, gate, pattern)
        record_grant(connection, lease, gate, pattern)


def record_grant(connection: Connection, lease: Lease, gate: str, pattern: str) -> None:
    _record(connection, lease, "grant.added", {"gate": gate, "pattern": pattern})


def _record(connection: Connection, lease: Lease, action: str, details: dict[str, object]) -> None:
    audit.record(connection, action, lease.actor, lease.thread_id, lease.run_id, details)


def _described(prompt: Prompt) -> dict[str, object]:
    detail = prompt.value.get("detail")
    shown = {name: detail.get(field) for field, name in _NAMES.items()} if isinstance(detail, dict) else {}
    return {"prompt": prompt.id, "kind": prompt.value.get("kind"), **shown}


def _review(question: JsonValue, answer: JsonValue) -> dict[str, object]:
    """The tools and the decisions, if the interrupt is that of LangChain's HumanInTheLoopMiddleware."""
    match question, answer:
        case {"action_requests": list(calls)}, {"decisions": list(decisions)}:
            return {"tools": _texts(calls, "name"), "decisions": _texts(decisions, "type")}
    return {}


def _texts(items: list[JsonValue], field: str) -> list[str | None]:
    found = (each.get(field) if isinstance(each, dict) else None for each in items)
    return [each[:128] if isinstance(each, str) else None for each in found]
