"""Run the server as a process, with its own socket, log and signal handlers."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from ipaddress import ip_address

import uvicorn
import uvloop
from starlette.types import ASGIApp

from threadyard.agents.redaction import Redactor
from threadyard.agents.tools.functions import ThreadPerCall
from threadyard.errors import StartupError
from threadyard.loading.route import App
from threadyard.runs.replica import Replica
from threadyard.server.app import open_api
from threadyard.server.auth.guard import choose_admission
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.hosting.garbage import uncollected
from threadyard.server.hosting.websockets import BoundedWebSocket
from threadyard.server.ports.websocket_relay import MAX_MESSAGE_BYTES
from threadyard.server.settings import Settings
from threadyard.telemetry.export import exporting_spans, serve_metrics
from threadyard.telemetry.logs import start_logging
from threadyard.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_CLOSE_SECONDS = 5
# For a replica that is stopped before it serves. Past this its database is not answering, and it ends as in a crash.
_LEAVE_SECONDS = 3
# Longer than proxies keep an idle connection, so that the server never closes one that is about to be used.
_KEEP_ALIVE_SECONDS = 75


def serve(app: App, settings: Settings, host: str, port: int, metrics_port: int | None, *, no_auth: bool) -> None:
    """Serve until SIGTERM or SIGINT."""
    redact, metrics = Redactor(os.environ), Metrics()
    start_logging(redact, settings.log_format)
    with _bind(host, port) as listener, exporting_spans(settings.name_for(app.config)):
        address = listener.getsockname()[0]
        admit = choose_admission(app, settings, address, no_auth)
        if settings.replica_url is None and not ip_address(address).is_unspecified:
            settings = replace(settings, replica_url=_url(listener))
        if metrics_port is not None:
            serve_metrics(metrics, address, metrics_port)

        def before_joining(replica: Replica) -> None:
            assembling.close()
            _leave_on_sigterm(replica)

        async def run() -> None:
            asyncio.get_running_loop().set_default_executor(ThreadPerCall())
            async with (
                open_replica(app, settings, redact, metrics, before_joining=before_joining) as replica,
                open_api(replica, admit) as api,
            ):
                if not replica.draining:
                    _freeze_startup_objects()
                    await _Server(api, replica, settings).serve([listener])

        with ExitStack() as assembling:
            # What the app's own imports left is collected first. Its models' packages are imported with its graphs.
            gc.collect()
            assembling.enter_context(uncollected())
            uvloop.run(run())


def _leave_on_sigterm(replica: Replica) -> None:
    """Until the server listens, have SIGTERM give back the runs that the replica takes up."""

    def leave() -> None:
        replica.hand_over()
        deadline = threading.Timer(_LEAVE_SECONDS, os._exit, [1])
        deadline.daemon = True
        deadline.start()

    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, leave)


def _bind(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        family, kind, protocol, _, address = min(found, key=lambda entry: entry[0])
        # asyncio turns Nagle's delay off only on sockets that name their protocol.
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise StartupError(
            f"Cannot listen on {host} port {port}: {error}. Choose another --host or --port.", code="port_unavailable"
        ) from error
    return listener


def _freeze_startup_objects() -> None:
    """Keep the garbage collector from scanning what start-up made, which stays for good."""
    gc.collect()
    gc.freeze()


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


class _Server(uvicorn.Server):
    def __init__(self, api: ASGIApp, replica: Replica, settings: Settings) -> None:
        config = uvicorn.Config(
            api,
            lifespan="off",
            ws=BoundedWebSocket,
            ws_max_size=MAX_MESSAGE_BYTES,
            # A small frame could otherwise unpack into a large message.
            ws_per_message_deflate=False,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_CLOSE_SECONDS,
        )
        super().__init__(config)
        self._replica = replica
        self._settings = settings
        self._hurry = asyncio.Event()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        announce = log.info if self._settings.log_format == "json" else partial(print, flush=True)
        for listener in sockets or ():
            announce(f"Serving {', '.join(self._replica.services.programs) or 'sandboxes'} on {_url(listener)}")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A thread's stream is broken off on purpose, since only that makes its client come back.
        logging.getLogger("uvicorn.error").addFilter(
            lambda record: "without completing response" not in str(record.msg)
        )
        # The socket stays open meanwhile: cancels and viewers must still reach the runs that are finishing.
        draining = self._replica.drain(self._settings.drain_timeout, lambda: bool(self.server_state.tasks))
        waits = [asyncio.create_task(draining), asyncio.create_task(self._hurry.wait())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
        self._replica.hand_over()
        logging.getLogger("uvicorn.error").addFilter(_is_not_cancellation)
        await super().shutdown(sockets)
        # uvicorn has cancelled the requests that are left, and would answer each with 500. Their runs may go on at
        # another replica, so they end as in a crash, which clients and forwarding replicas know how to follow.
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn's own raises the signal again afterwards, which would end the process before the replica has left.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stop, number)
        yield

    def _stop(self, number: int) -> None:
        if self.should_exit or number == signal.SIGINT:
            self._hurry.set()
        self.handle_exit(number, None)
