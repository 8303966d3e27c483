"""Write a request's JSON, and read an answer's server-sent events, at little cost for each."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

import orjson
from pydantic_core import from_json, to_jsonable_python

Wire = dict[str, Any]

EVENT_END = b"\n\n"
# Then the other tasks get a turn, among them those that send the tokens on.
_MOST_AT_ONCE = 256


def dumps(body: object) -> bytes:
    try:
        return orjson.dumps(body)
    except TypeError:
        # orjson takes no integer beyond 64 bits, no key but a string, and no pydantic model.
        return json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=to_jsonable_python).encode()


def loads(data: bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:
        # Only this parser takes half of a surrogate pair.
        return json.loads(data)


async def events(read: Callable[[], Awaitable[bytes]]) -> AsyncGenerator[list[bytes], None]:
    """A stream's events, in the batches in which they arrive. One that the stream's end cuts off is dropped."""
    begun: list[bytes] = []
    after_return = False
    while data := await read():
        if after_return or b"\r" in data:
            data, after_return = data.removeprefix(b"\n") if after_return else data, data.endswith(b"\r")
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if begun:
            # A long event is joined once, and not at each read.
            if EVENT_END not in data and not (begun[-1].endswith(b"\n") and data.startswith(b"\n")):
                begun += filter(None, [data])
                continue
            data = b"".join([*begun, data])
        batch = data.split(EVENT_END)
        begun = [rest] if (rest := batch.pop()) else []
        while len(batch) > _MOST_AT_ONCE:
            yield batch[:_MOST_AT_ONCE]
            del batch[:_MOST_AT_ONCE]
            await asyncio.sleep(0)
        yield batch


def fields(event: bytes) -> tuple[bytes, bytes]:
    """An event's name and data. Either may be empty."""
    first, _, second = event.partition(b"\n")
    if not second and first.startswith(b"data: "):
        return b"", first[6:]
    if first.startswith(b"event: ") and second.startswith(b"data: ") and b"\n" not in second:
        return first[7:], second[6:]
    name, data = b"", []
    for line in event.split(b"\n"):
        field, _, value = line.partition(b":")
        if field == b"event":
            name = value.removeprefix(b" ")
        elif field == b"data":
            data.append(value.removeprefix(b" "))
    return name, b"\n".join(data)
