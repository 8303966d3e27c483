"""Serve site/ in the background, for as long as this workspace exists."""

import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Uncached(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        # This date counts whole seconds, so it would hide an edit that was made within the same one.
        del self.headers["If-Modified-Since"]
        super().do_GET()


workspace = Path.cwd()
# Local sandboxes share the machine's ports, so this takes any that is free.
server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Uncached, directory="site"))
server.timeout = 0.5
print(f"Serving site/ at http://localhost:{server.server_port}/", flush=True)

if os.fork() == 0:
    while workspace.exists():
        server.handle_request()
