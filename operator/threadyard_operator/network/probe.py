"""The program in the canary's two Pods: `listen`, or `dial ADDRESS`, whose exit code is the verdict."""

import socket
import sys
import time
from select import select

ADMITTED_PORT, REFUSED_PORT = 8001, 8002
ENFORCED, NOT_ENFORCED, NO_CONTROL = 0, 10, 11
# Some network plugins take a while to filter a new Pod, or to let it through.
_GRACE = 10


def _listen() -> None:
    dual = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if dual else socket.AF_INET
    servers = [
        socket.create_server(("", port), family=family, dualstack_ipv6=dual) for port in (ADMITTED_PORT, REFUSED_PORT)
    ]
    while True:
        for server in select(servers, [], [])[0]:
            server.accept()[0].close()


def _reaches(address: str, port: int) -> bool:
    try:
        socket.create_connection((address, port), timeout=1).close()
    except OSError:
        return False
    return True


def dial(address: str, grace: float = _GRACE) -> int:
    """Try both of the listener's ports, and return the verdict.

    One process holds both ports, so a refusal between two successes on the admitted one can only be the policy.
    """
    verdict, deadline = NO_CONTROL, time.monotonic() + grace
    while time.monotonic() < deadline:
        if _reaches(address, ADMITTED_PORT):
            if any(_reaches(address, REFUSED_PORT) for _ in range(2)):
                verdict = NOT_ENFORCED
            elif _reaches(address, ADMITTED_PORT):
                return ENFORCED
        time.sleep(0.2)
    return verdict


if __name__ == "__main__":
    if sys.argv[1] == "listen":
        _listen()
    sys.exit(dial(sys.argv[2]))
