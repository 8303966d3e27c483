"""A server for the egress tests: a package index, an npm registry, a private Git host, and a few pages.

It needs only Python and Git, so that a Pod can run this file: `origin.py KEY-AND-CERTIFICATE`, on 8080 and 8443.
"""

import base64
import hashlib
import io
import json
import os
import ssl
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

GIT_USER, GIT_TOKEN = "robot", "git-token-5d1c9e"
MEBIBYTE = bytes(2**20)
WHEEL = "greeting-1.0-py3-none-any.whl"


def wheel():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("greeting.py", "TEXT = 'hello from pip'")
        archive.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        archive.writestr(
            "greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("greeting-1.0.dist-info/RECORD", "")
    return packed.getvalue()


def npm_package():
    files = {
        "package.json": '{"name": "greeting", "version": "1.0.0"}',
        "index.js": "module.exports = 'hello from npm'",
    }
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (entry := tarfile.TarInfo(f"package/{name}")).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def repositories():
    folder = tempfile.TemporaryDirectory()
    script = (
        "git init -q -b main work && cd work && echo 'hello from git' >README && git add . && "
        "git -c user.name=test -c user.email=test@example.com commit -qm first && "
        "git clone -q --bare . ../private.git && git -C ../private.git config http.receivepack true"
    )
    subprocess.run(["sh", "-c", script], cwd=folder.name, check=True)
    return folder


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url, body = urlsplit(self.path), self.body()
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        self.server.seen.append({"path": url.path, "headers": {k.lower(): v for k, v in self.headers.items()}})
        if url.path.startswith("/private.git/"):
            self.git(url, body)
        elif url.path == "/zeros":
            self.answer(200, b"", length=int(query["mebibytes"]) * len(MEBIBYTE))
            for _ in range(int(query["mebibytes"])):
                self.wfile.write(MEBIBYTE)
        elif url.path == "/hints":
            self.wfile.write(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
            self.answer(200, b"hinted")
        elif self.headers["upgrade"]:
            self.answer(101, b"", upgrade=self.headers["upgrade"], connection="upgrade")
            while data := self.rfile.read1():
                self.wfile.write(data)
        elif url.path == "/redirect":
            self.answer(302, b"", location=query["to"])
        else:
            self.answer(200, *self.page(url.path, body))

    do_POST = do_PUT = do_TRACE = do_GET

    def page(self, path, body):
        if path == "/simple/greeting/":
            return f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(), "text/html"
        if path == "/npm/greeting":
            dist = {"tarball": f"https://{self.headers['host']}/npm/greeting.tgz"}
            version = {"name": "greeting", "version": "1.0.0", "dist": dist}
            document = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
            return json.dumps(document).encode(), "application/json"
        # A digest, so that a test learns what arrived and the sandbox does not.
        given = self.headers["authorization"]
        pages = {"/authorization": hashlib.sha256(given.encode()).hexdigest() if given else "none", "/size": len(body)}
        return self.server.files.get(path) or str(pages.get(path, "hello")).encode(), "text/plain"

    def git(self, url, body):
        if self.headers["authorization"] != "Basic " + base64.b64encode(f"{GIT_USER}:{GIT_TOKEN}".encode()).decode():
            return self.answer(401, b"", **{"www-authenticate": 'Basic realm="git"'})
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.server.repositories.name,
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["content-type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["content-encoding"] or "",
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True, check=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(200, content, headers["Content-Type"])

    def body(self):
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers["content-length"] or 0))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
        return b"".join(chunks)

    def answer(self, status, body, media_type="text/plain", length=None, **headers):
        self.send_response(status)
        for name, value in ({"content-type": media_type, "content-length": length or len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Origin(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, address, pem=None):
        super().__init__(address, Handler)
        self.port, self.seen, self.connections = self.server_address[1], [], 0
        self.files = {f"/{WHEEL}": wheel(), "/npm/greeting.tgz": npm_package()}
        self.repositories = repositories()
        if pem:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        """Tests break off connections on purpose."""

    def close(self):
        self.shutdown()
        self.server_close()
        self.repositories.cleanup()


if __name__ == "__main__":
    servers = Origin(("", 8080)), Origin(("", 8443), sys.argv[1])
    threading.Event().wait()
