"""Make the ids that a client knows messages and cards by. A stream and a snapshot give the same thing the same id."""

import re
import uuid
from collections.abc import Iterable
from itertools import count

_SUFFIX = re.compile(r"~[0-9]+$")


def random_id() -> str:
    return str(uuid.uuid4())


def reply_id(previous: str) -> str:
    """A reply is named after the message before it, since its own id is not settled until it is whole."""
    return f"reply:{previous}"


def result_id(card: str) -> str:
    return f"result:{card}"


def without_suffix(card: str) -> str:
    return _SUFFIX.sub("", card)


class Cards:
    """Gives each call an id of its own. Clients keep one card an id, and some providers use an id again."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {"", *taken}
        self._tried: dict[str, int] = {}

    def new(self, call_id: str) -> str:
        for number in count(self._tried.get(call_id, 0)):
            if (card := f"{call_id}~{number}" if number else call_id) not in self._taken:
                break
        self._tried[call_id] = number
        self._taken.add(card)
        return card
