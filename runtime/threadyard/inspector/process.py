"""The inspector as a process: its server, and the browser."""

import asyncio
import logging
import socket
import threading
import webbrowser
from contextlib import suppress

import httpx
import uvicorn

from threadyard.client import Client
from threadyard.inspector.gateway import Gateway


def serve(listener: socket.socket, client: Client, *, open_browser: bool) -> None:
    """Serve the inspector until SIGINT or SIGTERM."""
    http = client.http
    app = httpx.AsyncClient(
        base_url=http.base_url, headers=http.headers, timeout=http.timeout, trust_env=http.trust_env
    )
    gateway, origin = Gateway(app, client.title), f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(f"Inspecting {client.title} on {origin}{gateway.entrance}", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[origin + gateway.entrance_for_once()], daemon=True).start()
    config = uvicorn.Config(
        gateway, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=0
    )
    server = uvicorn.Server(config)
    # A page's open streams are cut as the process stops, which uvicorn would report as errors.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
    with suppress(KeyboardInterrupt):
        asyncio.run(server.serve([listener]))
