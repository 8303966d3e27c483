"""For tests of access: an issuer of JWTs on loopback, and a walk over every endpoint of the LangGraph API."""

import json
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi.routing import iter_route_contexts

from threadyard.server.langgraph.router import router

_KEY = ec.generate_private_key(ec.SECP256R1())


class Issuer(HTTPServer):
    @property
    def settings(self):
        url = f"http://127.0.0.1:{self.server_port}"
        return {"issuer": url, "jwksUrl": url, "audience": "yard", "tenantClaim": "org"}

    def sign(self, subject, org="acme"):
        claims = {"iss": self.settings["issuer"], "aud": "yard", "exp": time.time() + 3600, "sub": subject, "org": org}
        return jwt.encode(claims, _KEY, "ES256")


class _Keys(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        public = jwt.algorithms.ECAlgorithm.to_jwk(_KEY.public_key(), as_dict=True)
        self.wfile.write(json.dumps({"keys": [public]}).encode())


@contextmanager
def issuing():
    with Issuer(("127.0.0.1", 0), _Keys) as issuer:
        threading.Thread(target=issuer.serve_forever, args=(0.01,), daemon=True).start()
        yield issuer
        issuer.shutdown()


def refused(status):
    """The SDK raises its own subclasses from only some of its methods."""
    return pytest.raises(httpx.HTTPStatusError, check=lambda error: error.response.status_code == status)


class _AnyId(dict):
    def __missing__(self, name):
        return str(uuid.uuid4())


def endpoints(**ids):
    """Each endpoint's method, template and path. A parameter that is not given is an id that nothing has."""
    for route in iter_route_contexts(router.routes):
        # The WebSocket has no method. It only makes requests of the others.
        for method in route.methods or ():
            yield method, route.path_format, "/langgraph" + route.path_format.format_map(_AnyId(ids))


async def answers_about(http, thread_id, run_id):
    """The status of every endpoint that names a thread, for a request that is otherwise valid."""
    run = {"assistant_id": "steps", "input": {}, "if_not_exists": "create"}
    bodies = {
        "/threads/{thread_id}/runs": run,
        "/threads/{thread_id}/runs/wait": run,
        "/threads/{thread_id}/runs/stream": run,
        "/threads/{thread_id}/runs/crons": {"assistant_id": "steps", "schedule": "0 0 1 1 *", "input": {}},
        "/threads/{thread_id}/commands": {"id": 1, "method": "run.start", "params": run},
        "/threads/{thread_id}/stream/events": {"channels": ["values"]},
    }
    found = {}
    for method, template, path in endpoints(thread_id=thread_id, run_id=run_id):
        if "{thread_id}" in template:
            body = bodies.get(template, {}) if method in ("POST", "PATCH") else None
            async with http.stream(method, path, json=body) as response:
                found[f"{method} {template}"] = response.status_code
    assert len(found) > 20
    return found
