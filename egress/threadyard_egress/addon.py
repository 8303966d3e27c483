"""mitmproxy's hooks: check each tunnel and request, add credentials, and log."""

import asyncio
from collections import Counter
from contextlib import suppress
from typing import cast

from mitmproxy import connection, http
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.net.http import url
from mitmproxy.proxy import layer, layers
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.server_hooks import ServerConnectionHookData
from mitmproxy.tls import TlsData

from threadyard_egress import protocols
from threadyard_egress.clients import Client
from threadyard_egress.dialing import allowed_addresses
from threadyard_egress.directory import Directory
from threadyard_egress.large_reads import LargeReads
from threadyard_egress.metering import Meter
from threadyard_egress.refusals import Refusals
from threadyard_egress.rules import Destination, Refused, Rules

CONNECTIONS_FOR_EACH = 128
# These may each keep a few MiB for a client that does not read.
_FAST_CONNECTIONS = 4


class Egress:
    def __init__(self, rules: Rules, directory: Directory, refusals: Refusals, server: Proxyserver) -> None:
        self._rules, self._directory, self._refusals, self._server = rules, directory, refusals, server
        self._clients: dict[str, Client] = {}
        self._open: Counter[str] = Counter()

    def client_connected(self, client: connection.Client) -> None:
        address = client.peername[0].removeprefix("::ffff:")
        self._clients[client.id] = Client(client.id, address, self._directory)
        self._open[address] += 1
        if self._open[address] > CONNECTIONS_FOR_EACH:
            client.error = "too many connections"

    def client_disconnected(self, client: connection.Client) -> None:
        ended = self._clients.pop(client.id)
        self._open -= Counter([ended.address])
        if ended.destination and ended.meter:
            ended.log("closed", ended.destination, sent=ended.meter.sent, received=ended.meter.received)

    async def next_layer(self, choice: layer.NextLayer) -> None:
        """Nothing else chooses a layer, so a fault here passes nothing on."""
        context = choice.context
        if (client := self._clients.get(context.client.id)) is None:
            return
        if context.server.address is None:
            writer = self._server.connections[context.client.id].transports[context.client].writer
            transport = cast(asyncio.ReadTransport, cast(asyncio.StreamWriter, writer).transport)
            choice.layer = client.meter = Meter(layers.HttpLayer(context, HTTPMode.regular), transport, client.cut_off)
            return
        destination = Destination.of(*context.server.address)
        try:
            choice.layer = protocols.for_tunnel(context, self._rules, destination, choice.data_client())
        except Refused as cause:
            choice.layer = protocols.Closed(context)
            await self._report(client, destination, cause)

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        # Refused until the checks have ended, since mitmproxy would send the request if one of them raised.
        flow.response = http.Response.make(500)
        if flow.error or (client := self._clients.get(flow.client_conn.id)) is None:
            return
        destination = Destination.of(flow.request.host, flow.request.port)
        try:
            await self._check(client, destination, flow.request)
            if flow.request.scheme == "https" and destination in self._rules.credentials:
                await self._add_credentials(client, destination, flow.request)
        except OSError as cause:
            flow.response = _answer(
                403 if isinstance(cause, Refused) else 502, await self._report(client, destination, cause)
            )
            if flow.killable and _has_large_body(flow.request):
                flow.kill()
        else:
            flow.response = None
            flow.request.stream = True
            flow.request.headers.pop("proxy-connection", None)
            # After another upgrade, such as to HTTP/2, requests would pass unchecked.
            if flow.request.headers.get("upgrade", "").lower() != "websocket":
                flow.request.headers.pop("upgrade", None)

    http_connect = requestheaders

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        # Ours are whole already.
        if flow.response and flow.response.raw_content is None:
            flow.response.stream = True

    def server_connected(self, data: ServerConnectionHookData) -> None:
        if (client := self._clients.get(data.client.id)) and data.server.address and data.server.peername:
            client.log("connected", Destination.of(*data.server.address), address=data.server.peername[0])
            if self._open[client.address] <= _FAST_CONNECTIONS:
                io = self._server.connections[data.client.id].transports[data.server]
                # The server may have reset the connection already.
                with suppress(OSError):
                    io.reader = LargeReads(io)

    async def server_connect_error(self, data: ServerConnectionHookData) -> None:
        if (client := self._clients.get(data.client.id)) and data.server.address:
            await self._report(client, Destination.of(*data.server.address), OSError(data.server.error))

    async def tls_failed_server(self, data: TlsData) -> None:
        if (client := self._clients.get(data.context.client.id)) and data.context.server.address:
            cause = Refused(f"its certificate or its TLS was not accepted ({data.conn.error})")
            await self._report(client, Destination.of(*data.context.server.address), cause)

    async def _check(self, client: Client, destination: Destination, request: http.Request) -> None:
        self._rules.check_name(destination)
        if request.method != "CONNECT" and not _names_only(destination, request):
            raise Refused("the Host header is not that of the host")
        if destination != client.destination:
            await allowed_addresses(self._rules, destination)
            client.destination = destination

    async def _add_credentials(self, client: Client, destination: Destination, request: http.Request) -> None:
        # A team's own NetworkPolicy can admit more Pods than ours does.
        if await asyncio.shield(client.sandbox) is None:
            raise Refused(
                "it takes a credential, and the operator has not confirmed that this is one of the app's sandboxes"
            )
        if request.method == "TRACE":
            raise Refused("TRACE would send its credential back")
        values = {each.header: each.value() for each in self._rules.credentials[destination]}
        request.headers.update(values)
        client.log("credential", destination, method=request.method[:32], path=request.path.partition("?")[0][:1000])

    async def _report(self, client: Client, destination: Destination, cause: OSError) -> str:
        """Log a refusal or a failure, and keep it for the runtime before the sandbox hears of it."""
        is_refusal, reason = isinstance(cause, Refused), cause.strerror or str(cause)
        message = f"The egress proxy {'refused' if is_refusal else 'could not reach'} {destination}: {reason}."
        client.log("refused" if is_refusal else "failed", destination, reason=reason)
        if (sandbox := await asyncio.shield(client.sandbox)) and sandbox.name:
            self._refusals.add(sandbox.name, message)
        return message


def _names_only(destination: Destination, request: http.Request) -> bool:
    """Whether the one Host header, and any host in the request's target, name the destination."""
    if len(headers := request.headers.get_all("host")) != 1:
        return False
    try:
        named = [url.parse_authority(each, check=True) for each in filter(None, [request.authority])]
        named.append(url.parse_authority(headers[0], check=True))
    except ValueError:
        return False
    return all(Destination.of(host, port or destination.port) == destination for host, port in named)


def _has_large_body(request: http.Request) -> bool:
    """Whether mitmproxy, which reads a whole body before it sends an answer of ours, would have much to keep."""
    return "transfer-encoding" in request.headers or int(request.headers.get("content-length", "0")) > 2**16


def _answer(status: int, message: str) -> http.Response:
    response = http.Response.make(status, f"{message}\n", {"content-type": "text/plain", "connection": "close"})
    # Python's clients show the status line of a refused CONNECT, and not its body.
    response.reason = message
    return response
