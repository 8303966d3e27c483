"""Make a request smaller, trying first the ways that lose least."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage, ToolMessage

from threadyard.agents.compaction.sizes import Sizes
from threadyard.agents.compaction.summaries import Writer, write
from threadyard.agents.compaction.view import View, can_be_cleared, digest, shortened, shown
from threadyard.agents.models.content import attachments_of, text_of
from threadyard.agents.models.errors import BudgetSpent, is_transient

log = logging.getLogger(__name__)

_LEFT_OUT = "(Some of the conversation is left out here. It could not be summarized.)"
# Compaction throws away the prompt cache, so it must gain at least a tenth.
_WORTHWHILE = 0.9
_SHORTEST_RESULT = 400
_CLEARED_IN_TRANSCRIPT = 1000


def recent_start(history: Sequence[AnyMessage], turns: int) -> int:
    """Where the turns that are kept begin. That is at a user's message, so no call is parted from its result."""
    starts = [index for index, message in enumerate(history) if isinstance(message, HumanMessage)]
    return starts[-turns] if len(starts) > turns else 0


@dataclass(frozen=True)
class Shrinker:
    """Makes smaller views of one request's history."""

    history: Sequence[AnyMessage]
    sizes: Sizes
    writers: Sequence[Writer]
    describe: Callable[[BaseException], str]

    def size(self, view: View) -> float:
        return self.sizes.of(shown(self.history, view))

    async def to_fit(self, view: View, limit: float) -> View:
        """Get well below a limit, so that many more steps fit before the next compaction."""
        target, cleared = limit * 0.6, self._cleared(view, limit * 0.6)
        if self.size(cleared) < self.size(view) * _WORTHWHILE:
            view = cleared
        if self.size(view) <= limit * 0.8:
            return view
        cut = self._cut(view, target)
        if self.size({**view, "covers": cut}) > self.size(view) * _WORTHWHILE:
            return view
        return await self.summarized_if_possible(view, cut)

    async def after_overflow(self, view: View) -> View:
        """A view that is smaller by enough to be worth a request. The same view means that nothing more can go."""
        size = self.size(view)
        for step in (self._clear, self._summarize_older, self._shorten_newest, self._summarize_all, self._forget):
            view = await step(view, size / 2)
            if self.size(view) < size * _WORTHWHILE:
                break
        return view

    async def after_refusal(self, view: View) -> AsyncIterator[View]:
        """Views to try when the model refuses the history for an unknown cause: its size, or something in it."""
        half = await self._clear(view, self.size(view) / 2)
        if self.size(half) < self.size(view) * _WORTHWHILE:
            yield half
        if (rest := await self._summarized(view, self._newest())) != view:
            yield rest
        if rest["covers"] and (forgotten := await self._forget(rest, 0))["text"] != rest["text"]:
            yield forgotten

    async def summarized_if_possible(self, view: View, cut: int) -> View:
        if cut <= view["tried"]:
            return view
        try:
            return self._with_summary(view, cut, await self._write(self.writers[0], view, cut))
        except BudgetSpent:
            raise
        except Exception as error:  # noqa: BLE001 - the turn can go on without a summary
            return self.given_up(view, cut, error)

    def given_up(self, view: View, cut: int, error: Exception) -> View:
        log.warning("The run goes on without a new summary: %s", self.describe(error))
        return {**view, "tried": cut}

    async def _clear(self, view: View, target: float) -> View:
        return self._cleared(view, target)

    async def _summarize_older(self, view: View, target: float) -> View:
        return await self._summarized(view, self._cut(view, target))

    async def _shorten_newest(self, view: View, _: float) -> View:
        results = [each for each in shown(self.history, view) if isinstance(each, ToolMessage)]
        longest = max((len(text_of(each)) for each in results), default=0)
        if longest <= 2 * _SHORTEST_RESULT and not any(map(attachments_of, results)):
            return view
        return {**view, "shortened": [len(self.history), max(longest // 3, _SHORTEST_RESULT)]}

    async def _summarize_all(self, view: View, _: float) -> View:
        return await self._summarized(view, len(self.history)) if self.history[-1].type == "tool" else view

    async def _forget(self, view: View, _: float) -> View:
        if not view["covers"]:
            return view
        return {**view, "text": min(view["text"], _LEFT_OUT, key=len), "last_system_only": True}

    def _newest(self) -> int:
        """Where the last step begins: the user's message, or the calls whose results the model has yet to see."""
        return max((at for at, each in enumerate(self.history) if each.type in ("human", "ai")), default=0)

    def _cleared(self, view: View, target: float) -> View:
        """Clear the oldest results, as far as the target calls for."""
        size, end = self.size(view), view.get("cleared", 0)
        for position in range(max(end, view["covers"]), self._newest()):
            if size > target and can_be_cleared(message := self.history[position]):
                size, end = size - self.sizes.of_message(message), position + 1
        return {**view, "cleared": end} if end else view

    def _cut(self, view: View, target: float) -> int:
        """Where a summary must end to meet the target. That is between turns if it can be, and never at a result."""
        newest, covers = self._newest(), view["covers"]
        rest = shown(self.history, view)[covers - len(self.history) :] if covers < len(self.history) else []
        size, enough = self.size(view), covers
        while size > target and enough < newest:
            size, enough = size - self.sizes.of_message(rest[enough - covers]), enough + 1
        for kind in ("human", "ai"):
            for position in range(enough, newest + 1):
                if self.history[position].type == kind:
                    return position
        return covers

    async def _summarized(self, view: View, cut: int) -> View:
        """Summarize up to the cut. If no writer can, leave that part out, since the thread must go on."""
        if not any(each.type != "system" for each in self.history[view["covers"] : cut]):
            return view
        passing = None
        for writer in self.writers:
            try:
                return self._with_summary(view, cut, await self._write(writer, view, cut))
            except BudgetSpent:
                raise
            except Exception as error:  # noqa: BLE001 - the next writer may succeed
                passing = error if is_transient(error) else passing
                log.warning("A summary could not be written: %s", self.describe(error))
        # The next turn may fare better, and nothing is lost by waiting for it.
        if passing:
            raise passing
        return self._with_summary(view, cut, f"{view['text'].removesuffix(_LEFT_OUT)}\n\n{_LEFT_OUT}".strip())

    async def _write(self, writer: Writer, view: View, cut: int) -> str:
        reduced = max(view.get("cleared", 0), view.get("shortened", [0])[0])
        older = [
            shortened(message, _CLEARED_IN_TRANSCRIPT) if at < reduced and message.type == "tool" else message
            for at, message in enumerate(self.history[view["covers"] : cut], view["covers"])
            if not isinstance(message, SystemMessage)
        ]
        return await write(writer, older, view["text"] or None)

    def _with_summary(self, view: View, cut: int, text: str) -> View:
        return {**view, "text": text, "covers": cut, "digest": digest(self.history[:cut]), "tried": cut}
