"""The scripted model as a process or a Pod: `python -m threadyard.testing`."""

import argparse
import asyncio
import signal
import socket

from threadyard.testing.script import Script
from threadyard.testing.scripted.endpoints import base_url, listen, serving
from threadyard.testing.scripted.stage import Stage


async def serve(stage: Stage, listener: socket.socket, api_key: str | None) -> None:
    stop = asyncio.Event()
    # As a container's PID 1, a process gets only the signals that it handles.
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(stage, listener, api_key):
        print(f"The scripted model is at {base_url(listener)}", flush=True)
        await stop.wait()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m threadyard.testing", description="Serve a model that follows a script, in each provider's API."
    )
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=0, help="the port to listen on (default: a free one)")
    parser.add_argument("--script", action="append", default=[], metavar="FILE", help="YAML or JSON; may be repeated")
    parser.add_argument("--api-key", metavar="KEY", help="require this key everywhere but /healthz")
    options = parser.parse_args()
    stage = Stage()
    try:
        for file in options.script:
            stage.add(Script.load(file))
        listener = listen(options.host, options.port)
    except (OSError, OverflowError, ValueError) as error:
        parser.exit(1, f"The scripted model cannot start: {error}\n")
    asyncio.run(serve(stage, listener, options.api_key))


if __name__ == "__main__":
    main()
