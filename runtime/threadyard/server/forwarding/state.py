"""The state of one request that the endpoints and the forwarding middleware share."""

from dataclasses import dataclass, field

from starlette.requests import Request

from threadyard.server.http.sse import named_frame
from threadyard.storage.audit import Actor
from threadyard.storage.ownership import Routing

FORWARDING = "threadyard.forwarding"


@dataclass
class ForwardingState:
    routing: Routing = field(default_factory=Routing)
    last_frame: bytes = named_frame("detached", {"reason": "handover"})
    """Ends a forwarded stream that breaks off. It is empty for a protocol that has no such event."""
    may_have_acted: bool = False
    """An earlier try may have started the run, so a refusal now must not read as if nothing had happened."""
    leaving_cancels: bool = False
    """Whether the run ends when the client disconnects. Only the replica that the client is connected to can tell."""
    guest: Actor | None = None
    """Who the client is, if its leaving cancels a run that it has only joined."""


def forwarding_of(request: Request) -> ForwardingState:
    forwarding: ForwardingState = request.scope[FORWARDING]
    return forwarding


def routing_of(request: Request) -> Routing:
    return forwarding_of(request).routing
