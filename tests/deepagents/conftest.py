"""A server with the local provider, whose sandboxes cannot read every file even when the tests run as root."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.serving import CODER, Server, write_app
from threadyard.client import Client

APP = CODER | {
    "threadyard.yaml": (
        'permissions: {allow: {bash: ["*"]}, deny: {bash: [git push], writeFile: [locked]}}\n'
        "server: {sandboxApi: {commands: true}}\n"
    )
}


@pytest.fixture(scope="module")
def client(tmp_path_factory, scripted):
    programs = tmp_path_factory.mktemp("bin")
    if os.geteuid() == 0:
        dropped = "--bounding-set=-dac_override,-dac_read_search"
        (programs / "sh").write_text(f'#!/bin/sh\nexec setpriv {dropped} {shutil.which("sh")} "$@"\n')
        (programs / "sh").chmod(0o755)
    path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url, PATH=path).start()
    with Client(server.url) as client:
        yield client
    server.kill()
