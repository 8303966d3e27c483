"""Compare a client's list of messages with the thread's, to find what it asks for. No I/O.

The two are matched by the ids of the user's messages. The thread's copy of a reply always stands, since it has what a
client never sees, such as signatures.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ag_ui import core
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from threadyard.agents.capabilities.front_end import unanswered_calls
from threadyard.agents.models import content
from threadyard.agents.models.record import record_of
from threadyard.server.agui import inbound
from threadyard.server.agui.ids import without_suffix
from threadyard.specs.base import JsonObject

_SPOKEN = (core.UserMessage, core.AssistantMessage, core.ToolMessage)
_Spoken = Sequence[core.Message]
_Places = Sequence[tuple[int, int]]
"""Of the user's messages that both have: the index in the client's list, and that in the thread's."""


@dataclass(frozen=True)
class Change:
    kept: int
    """How many of the thread's messages stay. If that is not all, the history branches."""
    added: list[JsonObject]
    is_repeat: bool = False
    """It asks once more for the thread's latest turn, unedited."""
    unseen: str | None = None
    """The id of the first user's message that stays though the client does not have it."""


def compare(body: core.RunAgentInput, stored: list[AnyMessage], *, follows_failure: bool) -> Change | None:
    """None if the client has nothing new."""
    sent = [message for message in body.messages if isinstance(message, _SPOKEN)]
    users = [(index, message) for index, message in enumerate(sent) if isinstance(message, core.UserMessage)]
    places = {message.id: place for place, message in enumerate(stored) if isinstance(message, HumanMessage)}
    if not users:
        return _continued(sent, stored)
    known = [(index, places[message.id]) for index, message in users if message.id in places]
    newest = users[-1][0]
    if known and known[-1][0] == len(sent) - 1:
        return _again(body, sent, stored, known, is_latest=known[-1][1] == max(places.values()))
    if edit := _first_edit(sent, stored, known):
        # A model cannot be asked to go on from its own reply.
        said = sent[: newest + 1] if isinstance(sent[-1], core.AssistantMessage) else sent
        return Change(edit[1], inbound.input_messages(said[edit[0] :], body.run_id))
    if known and known[-1][0] == newest:
        is_latest = known[-1][1] == max(places.values())
        return _continued(sent[newest:], stored, follows_failure) if is_latest else None
    if isinstance(sent[-1], core.AssistantMessage):
        return None
    seen, place = known[-1] if known else (-1, len(stored))
    # An earlier message may have been refused, and would be again. And with none known, none has its place.
    start = newest if follows_failure or (stored and not known) else next(each for each, _ in users if each > seen)
    kept, unseen = _turns_after(stored, place)
    added = [*results_for(sent[:start], stored[:kept]).values(), *inbound.input_messages(sent[start:], body.run_id)]
    return Change(kept, added, unseen=unseen)


def _again(
    body: core.RunAgentInput, sent: _Spoken, stored: list[AnyMessage], known: _Places, *, is_latest: bool
) -> Change | None:
    """For a list that ends in a user's message whose id the thread has."""
    edit = _first_edit(sent, stored, known)
    index, place = edit or known[-1]
    added = inbound.input_messages(sent[index:], body.run_id)
    if record_of(stored[place]).get("sent", "").endswith(inbound.digest(body.run_id)):
        # AG-UI's own clients say their version, and never use a runId twice. So something on the way has retried.
        if body.protocol_version and not edit:
            return None
        # A script that sends each message alone, under the same ids.
        if len(sent) == 1 and (edit or not is_latest):
            return Change(len(stored), [{**added[0], "id": None}])
    return Change(place, added, is_repeat=is_latest and not edit)


def _continued(sent: _Spoken, stored: list[AnyMessage], follows_failure: bool = False) -> Change | None:
    """The turn goes on if the client has results for it, or if it failed before its reply."""
    answers = results_for(sent, stored)
    is_retry = follows_failure and not isinstance(stored[-1], AIMessage)
    return Change(len(stored), [*answers.values()]) if answers or is_retry else None


def results_for(sent: Sequence[core.Message], stored: list[AnyMessage]) -> dict[str, JsonObject]:
    """The client's results for the calls that the thread ends in, by call id."""
    waiting = unanswered_calls(stored)
    # Providers use ids again, so only the client's latest card for each counts.
    calls = (call.id for each in sent if isinstance(each, core.AssistantMessage) for call in each.tool_calls or ())
    cards = {card if card in waiting else without_suffix(card): card for card in calls}
    results = {each.tool_call_id: each for each in sent if isinstance(each, core.ToolMessage)}
    found = {call_id: results.get(cards.get(call_id, call_id)) for call_id in waiting}
    return {call_id: inbound.tool_message(result, call_id) for call_id, result in found.items() if result}


def _first_edit(sent: _Spoken, stored: list[AnyMessage], known: _Places) -> tuple[int, int] | None:
    return next(((index, place) for index, place in known if _is_edited(sent[index], stored[place])), None)


def _is_edited(sent: core.Message, stored: AnyMessage) -> bool:
    """With no digest there is no telling an edit from a rewrite by the agent's middleware, such as a redaction."""
    if not (isinstance(sent, core.UserMessage) and (original := record_of(stored).get("sent"))):
        return False
    text = inbound.text_of(sent)
    return not original.startswith(inbound.digest(text)) and text != content.text_of(stored)


def _turns_after(stored: list[AnyMessage], start: int) -> tuple[int, str | None]:
    """How many messages stay when a client has none of the later turns, and the first of those turns if they do.

    The client has dropped them only if all came over AG-UI. It may just never have seen another API's.
    """
    later = [place for place in range(start + 1, len(stored)) if isinstance(stored[place], HumanMessage)]
    if later and all("sent" in record_of(stored[place]) for place in later):
        return later[0], None
    return len(stored), stored[later[0]].id if later else None
