"""Run another project's server, from where tests/interop/run installed it."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.serving import environment

TOOLS = Path(os.environ["THREADYARD_TEST_INTEROP"])


@contextmanager
def serving(command, health, folder, **variables):
    process = subprocess.Popen(command, cwd=folder, env=environment(**variables))
    try:
        deadline = time.monotonic() + 120
        while True:
            with suppress(httpx.TransportError):
                if httpx.get(health, trust_env=False).is_success:
                    break
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        process.wait(30)
