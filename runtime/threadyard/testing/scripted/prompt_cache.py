"""Simulate a provider's prompt cache, so that a test can see whether each request extends an earlier one."""

from itertools import accumulate

from threadyard.testing.scripted.conversation import Conversation

GENERATION = 100_000


class PromptCache:
    """The hashes of the prefixes seen lately, in two generations, of which the older is dropped whole."""

    def __init__(self) -> None:
        self._young: set[int] = set()
        self._old: set[int] = set()

    def use(self, conversation: Conversation) -> int:
        """Remember the request, and count the tokens of its longest prefix that an earlier one had."""
        if not conversation.cacheable:
            return 0
        start = hash((conversation.model, conversation.tools))
        prefixes = list(accumulate(conversation.messages, lambda *pair: hash(pair), initial=start))
        length = len(prefixes)
        while length and prefixes[length - 1] not in self._young and prefixes[length - 1] not in self._old:
            length -= 1
        if len(self._young) >= GENERATION:
            self._old, self._young = self._young, set()
        self._young.update(prefixes)
        return sum(conversation.sizes[:length])
