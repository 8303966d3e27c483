"""The middleware that forwards a request to the replica that owns its thread.

An endpoint that finds the thread to be another's raises NotOwner. The request then goes there as the client sent it,
and passes every check again. It goes one hop at most: a replica that is no longer the right one declines.
"""

import asyncio
import uuid
from dataclasses import replace
from time import monotonic

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from threadyard.runs.replica import Replica
from threadyard.server.forwarding import sealed_answers, sealing
from threadyard.server.forwarding.buffered_request import BufferedRequest, replaying, with_header
from threadyard.server.forwarding.proxy import CONNECT_SECONDS, Proxy
from threadyard.server.forwarding.state import FORWARDING, ForwardingState
from threadyard.server.http.errors import api_error, handed_over, run_elsewhere
from threadyard.server.http.event_ids import last_event_id, with_id
from threadyard.server.http.limits import RAW_RECEIVE
from threadyard.server.http.sse import whole_stream
from threadyard.storage.ownership import NotOwner, RunElsewhere

# Twice what a takeover may take.
OWNER_WAIT_SECONDS = 30.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


class Forwarding:
    def __init__(self, app: ASGIApp, replica: Replica, transport: httpx.AsyncBaseTransport) -> None:
        self._app = app
        self._replica = replica
        self._transport = transport

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif opened := await self._unseal(scope, receive):
            await self._answer_peer(opened, scope, receive, send)
        else:
            await self._answer_client(BufferedRequest(self._replica, scope, receive, send))

    async def _unseal(self, scope: Scope, receive: Receive) -> sealing.Opened | None:
        if scope["path"].removeprefix(scope.get("root_path", "")) != sealing.PATH:
            return None
        try:
            return await sealing.unseal(self._replica.membership.me.key, Request(scope, receive))
        except ClientDisconnect:
            return None

    async def _answer_peer(self, opened: sealing.Opened, scope: Scope, receive: Receive, send: Send) -> None:
        started = False
        send = sealed_answers.sealing(opened.answer_key, send) if opened.answer_key else send

        async def with_receipt(message: Message) -> None:
            nonlocal started
            started = True
            await send(with_header(message, sealing.RECEIPT, opened.receipt))

        scope = {**scope, **opened.scope, FORWARDING: ForwardingState(opened.routing)}
        try:
            await self._app(scope, replaying([{"type": "http.request", "body": opened.body}], receive), with_receipt)
        except NotOwner:
            if started:
                await send({"type": "http.response.body", "body": b""})
            else:
                await Response(status_code=421, headers={sealing.DECLINED: "true"})(scope, receive, with_receipt)
        except Exception as error:
            if not started:
                await api_error(error).response()(scope, receive, with_receipt)
            raise

    async def _answer_client(self, request: BufferedRequest) -> None:
        forwarding, pause, waited = request.forwarding, _FIRST_PAUSE, 0.0
        forwarding.routing = replace(forwarding.routing, stays=self._replica.serverless)
        while not_owner := await self._try_here(request):
            if isinstance(not_owner, RunElsewhere):
                await run_elsewhere(not_owner.run_id).response()(request.scope, request.receive, request.send)
                return
            # Named before it leaves, so that a second try joins the run that the first may have started.
            run_id = not_owner.run_id or forwarding.routing.run_id or str(uuid.uuid4())
            routing = forwarding.routing = replace(forwarding.routing, run_id=run_id, incarnation=not_owner.incarnation)
            forwarding.may_have_acted |= not_owner.run_id is not None
            began = monotonic()
            if owner := not_owner.owner:
                proxy = Proxy(self._replica, self._transport, forwarding, request.receive, request.send)
                if await proxy.to(owner, request.scope, request.body):
                    return
                forwarding.routing = replace(routing, tried=routing.tried | {owner.id})
            elif waited > OWNER_WAIT_SECONDS or (self._replica.draining and not self._replica.membership.has_peers):
                await _giving_up(request, run_id)(request.scope, request.receive, request.send)
                return
            else:
                await asyncio.sleep(pause)
                forwarding.routing = replace(routing, tried=frozenset())
                pause = min(2 * pause, _LONGEST_PAUSE)
            # Any longer, and the time went on the run itself.
            waited += min(monotonic() - began, CONNECT_SECONDS)

    async def _try_here(self, request: BufferedRequest) -> NotOwner | None:
        scope = {**request.scope, FORWARDING: request.forwarding, RAW_RECEIVE: request.receive}
        try:
            await self._app(scope, request.from_the_start(), request.send)
        except NotOwner as not_owner:
            return not_owner
        return None


def _giving_up(request: BufferedRequest, run_id: str) -> Response:
    # An EventSource never tries again after an error status.
    return (
        whole_stream(with_id(request.forwarding.last_frame, last_event_id(request.scope)))
        if request.scope["method"] == "GET" and request.forwarding.last_frame
        else handed_over(run_id).response()
    )
