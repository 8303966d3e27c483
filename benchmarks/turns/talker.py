"""A model whose reply is as long and as fast as the question says. The scripted model's code reads and writes each API.

It runs as a process of its own, and prints its URL.
"""

import asyncio
import json
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from aiohttp import web

from threadyard.testing.apis.base import Address
from threadyard.testing.apis.paths import PATHS
from threadyard.testing.script import Step
from threadyard.testing.scripted.answer import Answer, ToolCall, compose
from threadyard.testing.scripted.endpoints import base_url, listen

TOKEN = " word"
TOKENS_A_SECOND = 50


class Ask(NamedTuple):
    """A question is one of these, as JSON."""

    what: Literal["text", "arguments"]
    tokens: int
    is_paced: bool = False


@dataclass(frozen=True)
class _CallInTokens(ToolCall):
    @property
    def pieces(self) -> list[str]:
        return [self.arguments[at : at + len(TOKEN)] for at in range(0, len(self.arguments), len(TOKEN))]


async def _answer(request: web.Request) -> web.StreamResponse:
    api = PATHS[request.path](Address(request.path, {}, request.headers))
    conversation = api.read(await request.json())
    [question] = (each.own_text for each in conversation.messages if each.role == "user")
    ask = Ask(*json.loads(question))
    text, is_call = TOKEN * ask.tokens, ask.what == "arguments" and not conversation.last_result
    answer = compose(conversation, Step(reply=conversation.last_result or text), partial(api.call_id, 0), 0)
    if is_call:
        call = _CallInTokens(api.call_id(0, 0), "save", json.dumps({"text": text}))
        answer = Answer(answer.model, "", None, (call,), "calls", answer.usage)
    stream = api.stream(answer)
    response = web.StreamResponse(headers={"Content-Type": api.stream_type})
    await response.prepare(request)
    loop = asyncio.get_running_loop()
    started = loop.time()
    for number, chunk in enumerate(stream.chunks if ask.is_paced else ()):
        await asyncio.sleep(started + number / TOKENS_A_SECOND - loop.time())
        await response.write(chunk)
    await response.write_eof(b"".join([*([] if ask.is_paced else stream.chunks), stream.ending]))
    return response


def main() -> None:
    app = web.Application()
    app.router.add_post("/{path:.*}", _answer)
    listener = listen("127.0.0.1", 0)
    print(base_url(listener), flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=0.1)


if __name__ == "__main__":
    main()
