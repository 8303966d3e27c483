"""Find the replies of an app's own graph that LangGraph does not stream, since a node wrote them as dicts."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from langchain_core.messages import AIMessage, AIMessageChunk

from threadyard.agents.events import Chunk, Event
from threadyard.agents.models.content import text_of
from threadyard.agents.programs.program import Program
from threadyard.runs.events.graph_calls import messages_in
from threadyard.runs.events.stream_parts import INTERRUPT, Part


class Unstreamed:
    def __init__(self, program: Program, publish: Callable[[Event], None]) -> None:
        self._program, self._publish = program, publish
        self._in_state: set[str | None] | None = None
        self._streamed: defaultdict[str | None, list[str]] = defaultdict(list)

    def read(self, part: Part) -> None:
        match part[1:]:
            case "messages", (AIMessageChunk() as piece, _):
                self._streamed[piece.id].append(text_of(piece))
            case "messages", (AIMessage() as whole, _):
                self._streamed[whole.id] = [text_of(whole)]
            # These were streamed before a pause or a takeover.
            case "updates", {"__metadata__": {"cached": True}} as updates:
                self._streamed |= {each.id: [text_of(each)] for node in updates.values() for each in messages_in(node)}
            case "values", Mapping() as values if not part.namespace and INTERRUPT not in values:
                self._compare(self._program.present({"messages": values.get("messages")}))

    def _compare(self, shown: object) -> None:
        replies = [each for each in messages_in(shown) if isinstance(each, AIMessage)]
        known, self._in_state = self._in_state, {each.id for each in replies}
        news = [
            each for each in replies if known is not None and each.id not in known and each.id not in self._streamed
        ]
        # A node often copies a model's text into a message of its own.
        said = {"".join(pieces).strip() for pieces in self._streamed.values()} if news else set()
        for reply in news:
            if (text := text_of(reply)).strip() not in said:
                self._publish(Chunk(text, reply.id))
