"""Proxy one request to another replica, and its answer back."""

import asyncio
import logging
from contextlib import aclosing

import httpx
from opentelemetry import propagate
from opentelemetry.trace import SpanKind
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from threadyard.runs.replica import Replica
from threadyard.server.forwarding import hosts, sealed_answers, sealing
from threadyard.server.forwarding.state import ForwardingState
from threadyard.server.http.disconnects import while_connected
from threadyard.server.http.event_ids import FRAME_END, last_event_id, last_id_in, with_id
from threadyard.server.http.pending import PENDING
from threadyard.storage.replicas import Member
from threadyard.telemetry.operations import Operation

log = logging.getLogger(__name__)

CONNECT_SECONDS = 2
# A run may take any time. The owner's heartbeat says whether to go on waiting.
_TIMEOUT = {"timeout": httpx.Timeout(None, connect=CONNECT_SECONDS).as_dict()}
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=4)
_OWN_HEADERS = (b"connection", b"date", b"server", b"transfer-encoding", sealing.RECEIPT.encode())
_IN_CLEAR = (
    "%s wants the client's credentials, so they are sent again in clear. "
    "Add the embedded app's replica_middleware to the host, outermost."
)


class PeerTransport(httpx.AsyncBaseTransport):
    """The connections to other replicas. Their pool is made at its first use, since it loads certificates."""

    def __init__(self) -> None:
        self._pool: httpx.AsyncHTTPTransport | None = None
        self._making = asyncio.Lock()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        async with self._making:
            if self._pool is None:
                self._pool = await asyncio.to_thread(httpx.AsyncHTTPTransport, limits=_LIMITS)
        return await self._pool.handle_async_request(request)

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.aclose()


class Proxy:
    def __init__(
        self,
        replica: Replica,
        transport: httpx.AsyncBaseTransport,
        forwarding: ForwardingState,
        receive: Receive,
        send: Send,
    ) -> None:
        self._replica = replica
        self._transport = transport
        self._forwarding = forwarding
        self._receive = receive
        self._send = send
        self._streaming = False
        self._last_id: bytes | None = None

    async def to(self, owner: Member, scope: Scope, body: bytes) -> bool:
        """False if the client has been sent nothing, so that the request can be tried elsewhere."""
        forwards = self._replica.services.metrics.forwards
        with Operation("forward", lambda outcome, _: forwards.labels(outcome).inc(), kind=SpanKind.CLIENT) as forward:
            forward.span.set_attribute("url.full", f"{owner.url}{sealing.PATH}")
            return await self._pass_on(owner, scope, body, forward)

    async def _pass_on(self, owner: Member, scope: Scope, body: bytes, forward: Operation) -> bool:
        credentials = hosts.credentials_beside_seal(scope, str(owner.url))
        try:
            rest = await while_connected(self._receive, self._exchange(owner, scope, body, credentials))
            forward.outcome = "declined" if rest is None else "ok"
        except ClientDisconnect:
            if self._forwarding.leaving_cancels and (run_id := self._forwarding.routing.run_id):
                await self._replica.client_left(run_id, self._forwarding.guest)
            return True
        except (httpx.TransportError, TimeoutError) as error:
            forward.outcome = "error"
            log.info("The replica at %s stopped answering: %r", owner.url, error)
            self._forwarding.may_have_acted |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            # The owner may be alive, and then the client can go on from where it is.
            last_id = self._last_id or last_event_id(scope)
            last_frame = self._forwarding.last_frame
            rest = (last_frame and with_id(last_frame, last_id)) if self._streaming else None
        if rest is not None:
            await self._send({"type": "http.response.body", "body": rest})
        return rest is not None

    async def _exchange(
        self, owner: Member, scope: Scope, body: bytes, credentials: list[tuple[bytes, bytes]]
    ) -> bytes | None:
        """Returns the last part of the answer, unsent. None if the request was not taken."""
        sealed = sealing.seal(owner.key, scope, body, self._forwarding.routing)
        headers = [*credentials, (sealing.SEAL.encode(), sealed.seal.encode())]
        propagate.inject(trace_context := dict[str, str]())
        headers += [(name.encode(), value.encode()) for name, value in trace_context.items()]
        request = httpx.Request(
            "POST", f"{owner.url}{sealing.PATH}", headers=headers, content=sealed.content, extensions=_TIMEOUT
        )
        async with (
            self._replica.membership.while_alive(owner),
            aclosing(await self._transport.handle_async_request(request)) as sealed_answer,
        ):
            answer = await sealed_answers.opened(sealed.answer_key, sealed_answer)
            if answer.headers.get(sealing.RECEIPT) != sealed.receipt:
                if (
                    answer.status_code in (401, 403)
                    and not credentials
                    and (asked := hosts.credentials_after_refusal(scope))
                ):
                    log.warning(_IN_CLEAR, owner.url)
                    return await self._exchange(owner, scope, body, asked)
                log.warning(
                    "%s answered %d, and not as the replica that gave that address.", owner.url, answer.status_code
                )
                return None
            if answer.headers.get("content-type", "").startswith("text/event-stream"):
                await self._copy(answer)
                return b""
            if PENDING in answer.headers:
                return await self._await_json(answer)
            await answer.aread()
        if sealing.DECLINED in answer.headers:
            return None
        await self._begin(answer)
        return answer.content

    async def _begin(self, answer: httpx.Response) -> None:
        headers = [(name.lower(), value) for name, value in answer.headers.raw if name.lower() not in _OWN_HEADERS]
        await self._send({"type": "http.response.start", "status": answer.status_code, "headers": headers})

    async def _await_json(self, answer: httpx.Response) -> bytes | None:
        """Pass on the line breaks, and hold the JSON until it is whole. None if it never comes."""
        await self._begin(answer)
        content = bytearray()
        async for part in answer.aiter_raw():
            if content or part.strip():
                content += part
            else:
                await self._send({"type": "http.response.body", "body": part, "more_body": True})
        self._forwarding.may_have_acted = True
        return bytes(content) or None

    async def _copy(self, answer: httpx.Response) -> None:
        """Whole frames only, so that a last_frame never follows half of one."""
        self._streaming = True
        await self._begin(answer)
        pending = bytearray()
        async for part in answer.aiter_raw():
            searched = max(0, len(pending) - 1)
            pending += part
            if (end := pending.rfind(FRAME_END, searched)) >= 0:
                end += len(FRAME_END)
                frames = bytes(pending[:end])
                await self._send({"type": "http.response.body", "body": frames, "more_body": True})
                self._last_id = last_id_in(frames) or self._last_id
                del pending[:end]
