"""Choose how a tunnel's bytes are treated: passed on unread, opened to add a credential, or read as plain HTTP."""

import re
from functools import partial
from types import SimpleNamespace

from mitmproxy.net.tls import starts_like_tls_record
from mitmproxy.proxy import commands, events, layer, layers
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.layers.tls import parse_client_hello

from threadyard_egress.rules import Destination, Refused, Rules

_LONGEST_START = 2**15
_REQUEST_LINE = re.compile(rb"[A-Z-]+ \S+ HTTP/1\.[01]\r?\n")
_UNKNOWN = "what was sent is neither TLS nor HTTP"


def for_tunnel(context: Context, rules: Rules, destination: Destination, start: bytes) -> layer.Layer | None:
    """The layer for a tunnel whose client has sent `start`. None until that is enough to tell."""
    if context.client.tls_established or _REQUEST_LINE.match(start):
        return layers.HttpLayer(context, HTTPMode.transparent)
    if len(start) > _LONGEST_START:
        raise Refused(_UNKNOWN)
    if not starts_like_tls_record(start):
        if b"\n" in start:
            raise Refused(_UNKNOWN)
        return None
    try:
        if (hello := parse_client_hello(start)) is None:
            return None
    except ValueError:
        raise Refused(_UNKNOWN) from None
    if Destination.of(hello.sni or "", destination.port) != destination:
        raise Refused("the TLS name is not that of the host")
    if destination not in rules.credentials:
        return layers.TCPLayer(context, ignore=True)
    opened = layers.ServerTLSLayer(context)
    opened.child_layer = layers.ClientTLSLayer(context)
    return opened


def relay_websockets() -> None:
    """Have mitmproxy pass an upgraded connection on as it does a tunnel. It would queue each read for a hook."""
    vars(layers.http)["tcp"] = SimpleNamespace(TCPLayer=partial(layers.TCPLayer, ignore=True))


class Closed(layer.Layer):
    """Ends a tunnel, having passed nothing on."""

    def _handle_event(self, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(event, events.Start):
            yield commands.CloseConnection(self.context.client)
