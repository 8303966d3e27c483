"""Whatever a client does to its list, the thread ends up with the same conversation, and nothing twice."""

import uuid
from itertools import count

from ag_ui import core
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, convert_to_messages

from threadyard.server.agui.changes import compare
from threadyard.server.agui.snapshots import conversation

ACTS = st.tuples(st.sampled_from(["say", "regenerate", "edit", "replace", "reload"]), st.integers(0, 5))


def compared(held, stored):
    body = core.RunAgentInput(thread_id="t", run_id=str(uuid.uuid4()), messages=held)
    return compare(body, stored, follows_failure=False)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(ACTS, max_size=8))
def test_the_thread_follows_the_clients_list(acts):
    held, stored, names = [], [], map(str, count())
    for act, pick in [("say", 0), *acts]:
        # The same words again must not be taken for the same message.
        new = core.UserMessage(id=next(names), content="yes")
        place = 2 * (pick % (len(held) // 2)) if held else 0
        match act:
            case "reload":
                held = conversation(stored)
                assert compared(held, stored) is None
                continue
            case "regenerate":
                held = held[: place + 1]
            case "edit":
                held = [*held[:place], core.UserMessage(id=held[place].id, content=f"edit {new.id}")]
            case "replace" if place:
                held = [*held[:place], new]
            case _:
                held = [*held, new]
        change = compared(held, stored)
        reply = f"reply {new.id}"
        stored = [*stored[: change.kept], *convert_to_messages(change.added), AIMessage(reply, id=next(names))]
        held = [*held, core.AssistantMessage(id=next(names), content=reply)]
        assert [each.content for each in stored] == [each.content for each in held]
        assert len(change.added) == 1
