"""Streams two turns from the coder agent, on two threads: `python converse.py URL`, with THREADYARD_TOKEN if needed."""

import json
import os
import secrets
import sys

import httpx


def turn(client: httpx.Client, thread: str, text: str) -> None:
    print(f"\n[{thread}] {text}")
    body = {"route": "/coder#agent", "input": {"messages": [{"role": "user", "content": text}]}}
    with client.stream("POST", f"/threads/{thread}/runs/stream", json=body) as response:
        event = ""
        for line in response.raise_for_status().iter_lines():
            if line.startswith("event: "):
                event = line.removeprefix("event: ")
            elif line.startswith("data: "):
                show(event, line.removeprefix("data: "))


def show(event: str, text: str) -> None:
    data = json.loads(text)
    if event == "chunk":
        print(data, end="", flush=True)
    elif event == "reasoning":
        print(f"\033[2m{data}\033[0m" if sys.stdout.isatty() else data, end="", flush=True)
    elif event == "tool_call":
        print(f"\n  -> {data['name']} {json.dumps(data['input'])}", flush=True)
    elif event == "tool_result":
        print(f"  <- {json.dumps(data['output'])}", flush=True)
    elif event == "interrupt":
        print(f"  The turn waits for approval of {json.dumps(data['detail'])}", flush=True)
    elif event == "done":
        print(
            "\n  ({input_tokens} tokens in, {cached_tokens} of them cached; {output_tokens} out)".format(
                **data["usage"]
            )
        )
        if error := data["output"].get("error"):
            sys.exit(f"The turn failed: {error}")


if __name__ == "__main__":
    token, suffix = os.environ.get("THREADYARD_TOKEN"), secrets.token_hex(2)
    headers = {"authorization": f"Bearer {token}"} if token else {}
    with httpx.Client(base_url=sys.argv[1], headers=headers, timeout=300, trust_env=False) as client:
        turn(client, f"first-{suffix}", "Write primes.py, which prints the primes below 50, and run it.")
        turn(client, f"second-{suffix}", "What files do you have?")
