"""How often the client reattaches to a stream that keeps breaking off."""

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from threadyard.client import Client

STATE = b'event: state\ndata: {"live": true}\n\n'
DONE = b'event: done\ndata: {"output": null}\n\n'


def test_the_pause_between_tries_grows_while_they_bring_only_the_state():
    tries = []

    class Breaking(BaseHTTPRequestHandler):
        def do_GET(self):
            tries.append(time.monotonic())
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\nx-run-id: r\r\n\r\n")
            self.wfile.write(STATE if len(tries) < 6 else DONE)

    with HTTPServer(("127.0.0.1", 0), Breaking) as server, Client(f"http://127.0.0.1:{server.server_port}") as client:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        names = [event.name for event in client.runs.attach("t")]
        server.shutdown()
    assert names == [*["state"] * 5, "done"]
    assert tries[-1] - tries[-2] >= 0.4
