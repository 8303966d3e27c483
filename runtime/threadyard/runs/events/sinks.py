"""Connect the taps of an agent's model calls to its run's feed and draft."""

from threadyard.agents.events import Chunk, Reasoning
from threadyard.agents.models.taps import Sink
from threadyard.agents.streaming import TapOffer
from threadyard.runs.events.draft import Draft
from threadyard.runs.events.feed import Feed
from threadyard.runs.events.progress import Progress
from threadyard.runs.events.stream_parts import Part


class Sinks:
    def __init__(self, feed: Feed, draft: Draft, progress: Progress | None) -> None:
        self._feed, self._draft, self._progress = feed, draft, progress

    def read(self, part: Part) -> None:
        if isinstance(offer := part.data, TapOffer) and not part.namespace:
            offer.tap.connect(self._sink(offer))

    def _sink(self, offer: TapOffer) -> Sink:
        publish, write, modes = self._feed.publish, self._draft.write, self._feed.modes

        def text(piece: str) -> None:
            publish(Chunk(piece))
            write(piece)

        # A client would take a subagent's reasoning and calls for its parent's.
        if as_text := offer.as_text:
            return Sink(lambda piece: publish(as_text(piece)), _ignore, _ignore, modes.has_tokens)
        call = self._progress.writer() if self._progress else _ignore
        return Sink(text, lambda piece: publish(Reasoning(piece)), call, modes.has_tokens)


def _ignore(_: object) -> None:
    pass
