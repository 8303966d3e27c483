import socket
from contextlib import ExitStack

import pytest

from threadyard_operator.network import probe


@pytest.mark.parametrize(
    ("reachable", "verdict"),
    [
        (["ADMITTED_PORT"], probe.ENFORCED),
        (["ADMITTED_PORT", "REFUSED_PORT"], probe.NOT_ENFORCED),
        pytest.param([], probe.NO_CONTROL, id="silence proves nothing"),
    ],
)
def test_only_a_refusal_beside_a_success_counts_as_enforcement(reachable, verdict, monkeypatch):
    with ExitStack() as stack:
        for name in ("ADMITTED_PORT", "REFUSED_PORT"):
            server = stack.enter_context(socket.socket())
            server.bind(("127.0.0.1", 0))
            monkeypatch.setattr(probe, name, server.getsockname()[1])
            if name in reachable:
                server.listen()
        assert probe.dial("127.0.0.1", grace=0.1) == verdict
