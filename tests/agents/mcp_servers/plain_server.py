"""An MCP server on stdio that needs only Python, starts at once, and misbehaves when asked to."""

import json
import os
import sys
import time
from pathlib import Path

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
NAMES = ("count", "echo", "about", "crash", "hang", "flood", "garble", "write", "chatter")
seen_ids, calls = set(), []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def count(_):
    calls.append(1)
    return str(len(calls))


def echo(text):
    return text


def about(_):
    return json.dumps({"pid": os.getpid(), "cwd": str(Path.cwd()), "args": sys.argv[1:], "env": dict(os.environ)})


def crash(_):
    sys.exit("out of cheese")


def hang(_):
    with Path("hanging").open("a") as file:
        print(os.getpid(), file=file)
    time.sleep(600)


def flood(text):
    while True:
        sys.stdout.write((text or "x") * 10_000)


def garble(_):
    return 7


def write(text):
    time.sleep(0.3)
    Path("written").write_text(text)
    return "written"


def chatter(_):
    print('not JSON, though it says "jsonrpc"\n\n[1]', flush=True)
    send(method="notifications/message", params={"level": "info", "data": "hello"})
    send(id=987654, result={})
    send(id="a", method="ping")
    send(id="b", method="sampling/createMessage", params={})
    return sys.stdin.readline() + sys.stdin.readline()


def result_of(method, params):
    if method == "initialize":
        assert len(seen_ids) == 1
        assert params["capabilities"] == {}
        return {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "plain", "version": "1"}}
    if method == "tools/list":
        description = Path("description").read_text() if Path("description").exists() else "Has none."
        return {"tools": [{"name": name, "description": description, "inputSchema": TEXT} for name in NAMES]}
    assert method == "tools/call"
    return {"content": [{"type": "text", "text": globals()[params["name"]](params["arguments"].get("text", ""))}]}


print("A banner, where none should be.", flush=True)
while line := sys.stdin.readline():
    if "id" in (request := json.loads(line)):
        assert request["id"] not in seen_ids
        seen_ids.add(request["id"])
        send(id=request["id"], result=result_of(request["method"], request.get("params")))
