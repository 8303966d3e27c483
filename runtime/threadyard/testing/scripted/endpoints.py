"""The scripted model over HTTP. It is on aiohttp because that lets a handler drop its connection, as a fault must."""

import asyncio
import hmac
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from threadyard.specs.base import problems
from threadyard.testing.apis.base import Address, Api, Stream, Wire
from threadyard.testing.apis.ollama_chat import OllamaChat, describe_model
from threadyard.testing.apis.openai.chat_completions import ChatCompletions
from threadyard.testing.apis.paths import PATHS
from threadyard.testing.script import BreakOff, Hold, Script, Step
from threadyard.testing.scripted.answer import compose
from threadyard.testing.scripted.conversation import Conversation
from threadyard.testing.scripted.refusal import Refusal
from threadyard.testing.scripted.stage import Cue, Gate, Stage, unanswered

MAX_REQUEST_BYTES = 32 * 2**20
BACKLOG = 4096
APIS = web.AppKey("apis", dict[web.AbstractRoute, type[Api]])


class Wait(BaseModel, extra="forbid"):
    count: int = Field(default=1, ge=1)
    timeout: float = Field(default=30, ge=0, allow_inf_nan=False)


class Show(BaseModel):
    model: str


class Endpoints:
    def __init__(self, stage: Stage, api_key: str | None) -> None:
        self._stage = stage
        self._api_key = api_key

    def app(self) -> web.Application:
        app = web.Application(middlewares=[_errors, self._authenticate], client_max_size=MAX_REQUEST_BYTES)
        app[APIS] = {app.router.add_post(path, self._complete): api for path, api in PATHS.items()}
        app[APIS][app.router.add_post("/api/show", self._show)] = OllamaChat
        app.router.add_route("*", "/refuse", self._refuse)
        app.router.add_get("/healthz", self._health)
        app.router.add_post("/scripts", self._add)
        app.router.add_get("/requests", self._requests)
        app.router.add_get("/holds/{name}", self._until_held)
        app.router.add_post("/holds/{name}/release", self._release)
        return app

    @web.middleware
    async def _authenticate(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._api_key is not None and request.path != "/healthz":
            api, expected = _api(request), self._api_key.encode()
            if not any(hmac.compare_digest(key.encode(errors="surrogateescape"), expected) for key in api.given_keys()):
                raise api.wrong_key()
        return await handler(request)

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        api, raw = _api(request), await request.read()
        body = _parse(raw)
        self._stage.keep(raw)
        conversation = api.read(body)
        conversation = api.fit(conversation, self._stage.context_windows.get(conversation.model))
        api.check_replay(conversation.model, self._stage.replayed(conversation))
        cue = self._stage.cue(conversation)
        step = await self._after_faults(conversation, cue)
        answer = compose(conversation, step, partial(api.call_id, cue.number), self._stage.cache.use(conversation))
        break_off = cue.step.break_off if cue.breaks_off() else None
        if not conversation.stream:
            return await _send_whole(request, json.dumps(api.whole(answer)).encode(), break_off)
        response = web.StreamResponse(headers={"Content-Type": api.stream_type, "Cache-Control": "no-cache"})
        await response.prepare(request)
        await self._send_stream(request, response, api.stream(answer), cue.step.hold, break_off)
        return response

    async def _after_faults(self, conversation: Conversation, cue: Cue) -> Step:
        """Wait and fail as the script says, and return what is to be said."""
        step = cue.step
        if step.delay_seconds:
            await asyncio.sleep(step.delay_seconds)
        if step.hold and not (conversation.stream and step.hold.after_chunks):
            await self._gate(step.hold.name).hold()
        if step.fail and cue.fails():
            raise Refusal(
                f"The script fails this attempt with status {step.fail.status}.",
                status=step.fail.status,
                code="scripted_failure",
                retry_after=step.fail.retry_after_seconds,
            )
        if cue.is_empty():
            return Step(reasoning=step.reasoning, reply="")
        if not step.answers:
            raise unanswered(cue.number, cue.user)
        return step

    async def _send_stream(
        self,
        request: web.Request,
        response: web.StreamResponse,
        stream: Stream,
        hold: Hold | None,
        break_off: BreakOff | None,
    ) -> None:
        chunks = stream.chunks[: break_off.after_chunks if break_off else None]
        if hold and hold.after_chunks:
            await response.write(b"".join(chunks[: hold.after_chunks]))
            await self._gate(hold.name).hold()
            chunks = chunks[hold.after_chunks :]
        if break_off and not break_off.cleanly:
            await _drop_connection(request, response, b"".join(chunks))
        else:
            await response.write_eof(b"".join(chunks) + (b"" if break_off else stream.ending))

    async def _show(self, request: web.Request) -> web.Response:
        model = Show.model_validate_json(await request.read()).model
        return web.json_response(describe_model(self._stage.context_windows.get(model)))

    async def _refuse(self, request: web.Request) -> web.Response:
        """Where a harness sends the calls that no script can answer."""
        raise Refusal(request.query.get("message", "Refused."), code="unscripted")

    async def _health(self, request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def _add(self, request: web.Request) -> web.Response:
        self._stage.add(Script.model_validate_json(await request.read()))
        return web.Response(status=204)

    async def _requests(self, request: web.Request) -> web.Response:
        return web.json_response(body=b"[" + b",".join(self._stage.requests) + b"]")

    async def _until_held(self, request: web.Request) -> web.Response:
        wait = Wait.model_validate(dict(request.query))
        try:
            await self._gate(request.match_info["name"]).until_held(wait.count, wait.timeout)
        except TimeoutError as error:
            raise Refusal(str(error), status=408) from None
        return web.Response(status=204)

    async def _release(self, request: web.Request) -> web.Response:
        self._gate(request.match_info["name"]).released.set()
        return web.Response(status=204)

    def _gate(self, name: str) -> Gate:
        try:
            return self._stage.gate(name)
        except LookupError as error:
            raise Refusal(str(error), status=404) from None


def _api(request: web.Request) -> Api:
    """The API that the request is for. The controls and unknown paths take OpenAI's key and have its errors."""
    kind = request.app[APIS].get(request.match_info.route, ChatCompletions)
    return kind(Address(request.path, request.match_info, request.headers))


def _parse(raw: bytes) -> Wire:
    try:
        # Unlike the standard library's parser, this one refuses a lone surrogate.
        body = from_json(raw, allow_inf_nan=False)
    except ValueError as error:
        raise Refusal(f"Invalid JSON: {error}. The body must be UTF-8, with no lone surrogate.") from None
    if not isinstance(body, dict):
        raise Refusal("The body must be a JSON object.")
    return body


async def _send_whole(request: web.Request, body: bytes, break_off: BreakOff | None) -> web.StreamResponse:
    if break_off is None or break_off.cleanly:
        return web.json_response(body=body[: len(body) // 2] if break_off else body)
    response = web.StreamResponse(headers={"Content-Type": "application/json", "Content-Length": str(len(body))})
    await response.prepare(request)
    await _drop_connection(request, response, body[: len(body) // 2])
    return response


async def _drop_connection(request: web.Request, response: web.StreamResponse, last: bytes) -> None:
    await response.write(last)
    if request.transport:
        request.transport.close()


@web.middleware
async def _errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as error:
        refusal = error
    except ValidationError as error:
        refusal = Refusal("; ".join(problems(error)))
    except web.HTTPNotFound:
        refusal = Refusal(
            f"There is no {request.path}. The model is at /v1/chat/completions, and at the paths of other APIs "
            "that docs/reference/scripted-model.md lists.",
            status=404,
        )
    except web.HTTPClientError as error:
        refusal = Refusal(error.text or error.reason, status=error.status)
    api = _api(request)
    retry = {} if refusal.retry_after is None else {"Retry-After": f"{refusal.retry_after:g}"}
    return web.json_response(api.error(refusal), status=refusal.status, headers=api.error_headers(refusal) | retry)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=BACKLOG)


def base_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"


@asynccontextmanager
async def serving(stage: Stage, listener: socket.socket, api_key: str | None) -> AsyncIterator[None]:
    # A request whose client has left stops counting as held, and none is waited for at the end.
    runner = web.AppRunner(
        Endpoints(stage, api_key).app(), access_log=None, handler_cancellation=True, shutdown_timeout=0.01
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=BACKLOG).start()
        yield
    finally:
        await runner.cleanup()
