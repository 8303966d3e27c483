"""MCP servers for the tests to reach over HTTP, all on loopback."""

import asyncio
import base64
import gzip
import json
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

from tests.agents.models.providers import PIXEL
from tests.npm import node_modules
from tests.serving import environment

HERE = Path(__file__).parent
PLAIN = (HERE / "plain_server.py").read_text()
COUNTER = {"command": "sh", "args": ["-c", (HERE / "counter.sh").read_text()]}


def everything():
    """The path of server-everything's program."""
    return str(node_modules() / "@modelcontextprotocol/server-everything/dist/index.js")


class Everything:
    """server-everything on streamable HTTP. It can be started again on the same port."""

    port = 0

    def start(self):
        command = ["node", "--require", HERE / "loopback.cjs", everything(), "streamableHttp"]
        self._process = subprocess.Popen(
            command, env=environment(PORT=str(self.port)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.port = next(int(line.split()[1]) for line in self._process.stdout if line.startswith("port "))
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self._reader = threading.Thread(target=self._process.stdout.read)
        self._reader.start()
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._reader.join()
        self._process.stdout.close()


class Address(BaseModel):
    city: str
    within: "Address | None" = None


class Ticket(BaseModel):
    number: int
    title: str


def export(lines: int) -> str:
    return "".join(f"line {number}\n" for number in range(lines))


def screenshot() -> Image:
    return Image(data=base64.b64decode(PIXEL), format="jpeg")


class Tickets:
    """A server written with the SDK, in a thread of the tests' process."""

    def __init__(self):
        self.calls, self.released = [], threading.Event()
        self._mcp = mcp = MCPServer("tickets", log_level="CRITICAL")

        @mcp.tool()
        def get(number: int) -> Ticket:
            """Look a ticket up."""
            if number < 0:
                raise ToolError("There is no such ticket.")
            return Ticket(number=number, title="The printer is on fire")

        @mcp.tool()
        def close(number: int, reason: str = "") -> str:
            """Close a ticket."""
            self.calls.append(("close", number, reason))
            return "closed"

        @mcp.tool()
        def delete_all() -> str:
            self.calls.append(("delete_all",))
            return "deleted"

        @mcp.tool(name="labels.set")
        def set_labels(labels: list[str], address: Address | None = None, config: str = "") -> list[str]:
            return [*labels, config]

        @mcp.tool()
        def whoami(ctx: Context) -> str:
            return f"{ctx.headers['authorization']} in {ctx.headers.get('x-region')}"

        mcp.add_tool(export)
        mcp.add_tool(screenshot)

        @mcp.tool(annotations=ToolAnnotations(idempotent_hint=True))
        async def wait(mark: str) -> str:
            self.calls.append(("wait", mark))
            while not self.released.is_set():
                await asyncio.sleep(0.02)
            return "waited"

    @contextmanager
    def running(self):
        config = uvicorn.Config(self._mcp.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield self
            finally:
                self.released.set()
                server.should_exit = True
                thread.join()


class _Faults(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((request["method"], dict(self.headers)))
        with suppress(OSError):
            if fault := self.server.faults.get(request["method"]) or self.server.faults.get("*"):
                fault(self)
            elif "id" not in request:
                self.answer(202)
            else:
                self.answer(200, json.dumps({"jsonrpc": "2.0", "id": request["id"], **self._outcome(request)}).encode())

    def _outcome(self, request):
        about = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "faulty", "version": "1"}}
        results = {"initialize": about, "tools/list": self.server.listing, "tools/call": self.server.result}
        if request["method"] in results:
            return {"result": results[request["method"]]}
        return {"error": {"code": -32601, "message": "Method not found"}}

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"content_type": "application/json"} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def endless(content_type):
    def fault(handler):
        handler.answer(200, b"data: ", content_type=content_type)
        while True:
            handler.wfile.write(b"x" * 65_536)

    return fault


FAULTS = {
    "silent": lambda handler: handler.server.stopping.wait(),
    "hangs up": lambda handler: None,
    "garbage": lambda handler: handler.answer(200, b"\xff{]"),
    "a web page": lambda handler: handler.answer(200, b"<html>", content_type="text/html"),
    "endless JSON": endless("application/json"),
    "an endless event": endless("text/event-stream"),
    "compressed": lambda handler: handler.answer(200, gzip.compress(b" " * 100_000), content_encoding="gzip"),
    "unauthorized": lambda handler: handler.answer(401),
    "unavailable": lambda handler: handler.answer(503),
}


@contextmanager
def faulty():
    """A server with the one tool `work`. `faults` has what it does in place of answering, by method or for `*`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Faults) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        server.faults, server.seen, server.stopping = {}, [], threading.Event()
        server.listing = {"tools": [{"name": "work", "inputSchema": {"type": "object"}}]}
        server.result = {"content": [{"type": "text", "text": "worked"}]}
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
            thread.join()
