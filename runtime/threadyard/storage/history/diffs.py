"""Work out what a checkpoint adds to the one before it, and put its values together again. No I/O.

A large value is a sequence of items: a list's elements, a dict's entries, or else the value alone. Each channel numbers
its items as they are first stored, and a checkpoint holds only ranges of those numbers. A conversation that only
grows is one range, however long it is. Items are compared as bytes, so a change made in place is seen too.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Kind = Literal["list", "dict", "value"]

# A smaller value stays in the checkpoint's own row, where it costs less than a reference.
_INLINE_BYTES = 256


class Ref(NamedTuple):
    """What a checkpoint holds in place of a large value."""

    kind: Kind
    ranges: Sequence[Sequence[int]]
    """Each is a first number, and one past the last."""

    def numbers(self) -> Iterator[int]:
        return (number for start, stop in self.ranges for number in range(start, stop))


@dataclass(frozen=True)
class Stored:
    """A large value, as it is in the database."""

    ref: Ref
    items: Sequence[bytes]


def split(value: object, pack: Callable[[object], bytes]) -> tuple[Kind, list[bytes]] | None:
    """A value's items, or None if it is too small to be worth storing apart."""
    kind: Kind = "value"
    parts: Iterable[object] = [value]
    # A list of numbers, such as an embedding, is one item.
    if type(value) is list and value and not isinstance(value[0], int | float):
        kind, parts = "list", value
    elif type(value) is dict and all(type(key) is str for key in value):
        kind, parts = "dict", map(list, value.items())
    items = [*map(pack, parts)]
    return (kind, items) if sum(map(len, items)) > _INLINE_BYTES else None


def joined(stored: Stored, unpack: Callable[[bytes], Any]) -> Any:
    """The value that `split` was given."""
    parts = [*map(unpack, stored.items)]
    return parts[0] if stored.ref.kind == "value" else dict(parts) if stored.ref.kind == "dict" else parts


def diff(before: Stored | None, kind: Kind, items: list[bytes], free: int) -> tuple[Stored, list[bytes]]:
    """How a value is stored, and the items that are new. Those take the numbers from `free` on."""
    unused = defaultdict[bytes, deque[int]](deque)
    if before is not None:
        if (before.ref.kind, before.items) == (kind, items):
            return before, []
        for item, number in zip(before.items, before.ref.numbers(), strict=True):
            unused[item].append(number)
    numbers, new = [], list[bytes]()
    for item in items:
        if known := unused.get(item):
            numbers.append(known.popleft())
        else:
            numbers.append(free + len(new))
            new.append(item)
    return Stored(Ref(kind, _ranges(numbers)), items), new


def gathered(ref: Ref, items: Mapping[int, bytes]) -> Stored:
    """The value that a reference names. Raises KeyError if one of its items is missing."""
    return Stored(ref, [items[number] for number in ref.numbers()])


def merged(ranges: Iterable[Sequence[int]]) -> list[list[int]]:
    """The fewest ranges that cover the same numbers, in order."""
    result: list[list[int]] = []
    for start, stop in sorted(map(tuple, ranges)):
        if result and start <= result[-1][1]:
            result[-1][1] = max(result[-1][1], stop)
        else:
            result.append([start, stop])
    return result


def _ranges(numbers: Iterable[int]) -> list[list[int]]:
    result: list[list[int]] = []
    for number in numbers:
        if result and result[-1][1] == number:
            result[-1][1] += 1
        else:
            result.append([number, number + 1])
    return result
