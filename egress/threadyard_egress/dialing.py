"""An event loop that opens only the connections that the rules allow.

mitmproxy goes on when a hook raises, and resolves a name again after its hooks have run. Every connection that it
opens comes through here, so neither a fault in a hook nor a DNS answer that changes can reach anything else.
"""

import asyncio
import socket
from typing import Any

from threadyard_egress.rules import Destination, Refused, Rules

_SECONDS_FOR_EACH_ADDRESS = 5


async def allowed_addresses(rules: Rules, destination: Destination) -> list[str]:
    """Resolve a listed host. No other is looked up, since a DNS query can carry data out."""
    rules.check_name(destination)
    # With the last dot, the Pod's search domains are not tried.
    found = await asyncio.get_running_loop().getaddrinfo(f"{destination.host}.", None, type=socket.SOCK_STREAM)
    if addresses := [address for *_, (host, *_) in found if rules.may_dial(address := str(host))]:
        return addresses
    raise Refused("it resolves to a private address that is not in the operator's caps.privateRanges")


class GuardedLoop(asyncio.SelectorEventLoop):
    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self._rules = rules

    async def create_connection(self, protocol_factory: Any, host: str, port: int, **options: Any) -> Any:  # type: ignore[override]
        failure = "it did not answer"
        for address in await allowed_addresses(self._rules, Destination.of(host, port)):
            try:
                async with asyncio.timeout(_SECONDS_FOR_EACH_ADDRESS):
                    return await super().create_connection(protocol_factory, address, port, **options)
            except OSError as error:
                failure = str(error) or failure
        raise OSError(failure)
