"""A stand-in for the clouds' token services. It gives the scripted model's key for a Pod's token."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.serving import MODEL_KEY

ANSWER = {
    # Google's and Microsoft's.
    **{"access_token": MODEL_KEY, "token_type": "Bearer", "expires_in": 3600},
    # EKS Pod Identity's.
    **{"AccessKeyId": MODEL_KEY, "SecretAccessKey": "secret", "Token": "session", "Expiration": "2999-01-01T00:00:00Z"},
}


@contextmanager
def token_service(tls=None):
    """Its address, and what it has been sent: each request's path, authorization and body."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            received.append(f"{self.path} {self.headers.get('authorization')} {body}")
            answer = json.dumps(ANSWER).encode()
            self.send_response(200 if "the-pods-token" in received[-1] else 401)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()
