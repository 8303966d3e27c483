"""A stand-in for a harsh serverless host: no lifespan, a new event loop for each request, and no time after the last.

It reads requests as lines of JSON, and prints each response as one.
"""

import asyncio
import json
import os
import signal
import sys

from asgi import app


async def serve(method, path, body, token, leaves, is_last):
    messages = [{"type": "http.request", "body": json.dumps(body).encode() if body else b""}]
    response = {"text": ""}
    started = asyncio.Event()

    async def receive():
        if messages:
            return messages.pop()
        await (started if leaves else asyncio.Event()).wait()
        return {"type": "http.disconnect"}

    async def send(message):
        started.set()
        response["status_code"] = response.get("status_code") or message["status"]
        response["text"] += message.get("body", b"").decode()
        if message["type"] == "http.response.body" and not message.get("more_body") and not leaves:
            finish()

    def finish():
        print(json.dumps(response), flush=True)
        if is_last:
            os.kill(os.getpid(), signal.SIGKILL)

    headers = {"host": "app.example.com", "authorization": f"Bearer {token}", "content-type": "application/json"}
    scope = {"type": "http", "http_version": "1.1", "scheme": "https", "method": method, "query_string": b""}
    scope |= {
        "path": path,
        "raw_path": path.encode(),
        "headers": [(k.encode(), v.encode()) for k, v in headers.items()],
    }
    await app(scope, receive, send)
    if leaves:
        finish()


for line in sys.stdin:
    asyncio.run(serve(**json.loads(line)))
