"""The real proxy on loopback, under the configuration that the operator generates.

DNS and the operator's directory are stand-ins here. tests/cluster/egress has the real ones.
"""

import json
import os
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from kind.ports import reserved_port
from tests.egress import certificates
from tests.egress.origin import GIT_TOKEN, GIT_USER, Origin
from tests.operator.objects import settings
from threadyard.specs.sandbox import Network
from threadyard_operator.egress import authority, manifests
from threadyard_operator.network import proxy as sandbox_side

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".tools/egress/bin/python"
# On Linux all of 127/8 is loopback. The proxy's caps open only the first.
OPENED, CLOSED, STRANGER = "127.0.0.1", "127.0.0.2", "127.0.0.3"
SANDBOX = {"pod": "warm-1", "name": "one-abc", "thread": 'one "quoted"\n'}


class Proxy:
    def __init__(self, folder, network, private_ca, directory):
        self.folder, self.port, self.control_port = folder, reserved_port(), reserved_port()
        self.url = f"http://{OPENED}:{self.port}"
        chart = settings(caps={"privateRanges": [f"{OPENED}/32"]})
        config = manifests.configuration(network, chart, str(folder))
        config |= {"address": OPENED, "port": self.port, "controlPort": self.control_port, "directory": directory}
        self.secrets = {(each["host"], each["port"]): Path(each["file"]) for each in config["credentials"]}
        key, ca = authority.generate(SimpleNamespace(namespace="team", name="coder"))
        Path(config["ca"]).write_text(key + ca)
        self.bundle, self.private_ca = folder / "bundle.crt", folder / "private.crt"
        self.bundle.write_text(ca + private_ca)
        self.private_ca.write_text(private_ca)
        env = {
            "THREADYARD_EGRESS": json.dumps(config),
            "THREADYARD_EGRESS_CAS": private_ca,
            "PYTHONPATH": ROOT / "egress",
        }
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [PYTHON, "-u", ROOT / "tests/egress/resolver.py"], env=env, stdout=log, stderr=log
            )
        self._network = network

    def start(self):
        while self.process.poll() is None:
            try:
                return self.control("/healthz") and self
            except httpx.TransportError:
                with pytest.raises(subprocess.TimeoutExpired):
                    self.process.wait(0.1)
        raise AssertionError(self.text)

    def control(self, path, **query):
        return httpx.get(f"http://{OPENED}:{self.control_port}{path}", params=query, trust_env=False)

    @property
    def text(self):
        return (self.folder / "log").read_text()

    def lines(self, event, **fields):
        whole = map(json.loads, self.text.split("\n")[:-1])
        return [line for line in whole if ({"event": event} | fields).items() <= line.items()]

    def shell(self, script, cwd):
        """Run a script with a sandbox's variables, as they would be if this were its proxy."""
        network = sandbox_side.ProxiedNetwork(**dict(self._network), app_namespace="", app_name="", address=OPENED)
        env = {
            name: str(self.bundle) if value.endswith(sandbox_side.BUNDLE) else value.replace(":3128", f":{self.port}")
            for name, value in sandbox_side.variables(network).items()
        }
        env |= {"PATH": os.environ["PATH"], "HOME": str(cwd), "PIP_CONFIG_FILE": os.devnull}
        return subprocess.run(["sh", "-ec", script], env=env, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def origins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origins")
    ca, server = certificates.issue("*.hosts.test", "git.secret.test", "api.secret.test", "unlisted.test")
    (folder / "trusted.pem").write_text(server)
    (folder / "impostor.pem").write_text(certificates.issue("impostor.secret.test")[1])
    http = Origin((OPENED, 0))
    servers = {
        "http": http,
        "https": Origin((OPENED, 0), folder / "trusted.pem"),
        "impostor": Origin((OPENED, 0), folder / "impostor.pem"),
        "private": Origin((CLOSED, http.port)),
    }
    http.files["/sandboxes"] = json.dumps({OPENED: SANDBOX}).encode()
    # A test plays the server on this one itself.
    with socket.create_server((OPENED, 0)) as bare:
        bare.settimeout(120)
        yield SimpleNamespace(ca=ca, bare=bare, pem=folder / "trusted.pem", **servers)
    for each in servers.values():
        each.close()


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, origins):
    assert PYTHON.exists(), "Run `make mitmproxy`."
    http, https, bare = origins.http.port, origins.https.port, origins.bare.getsockname()[1]
    credentials = {
        f"git.secret.test:{https}": {"username": GIT_USER},
        f"api.secret.test:{https}": {"prefix": "Bearer "},
        f"api.secret.test:{bare}": {},
        f"plain.secret.test:{http}": {},
        f"misnamed.secret.test:{https}": {},
        f"impostor.secret.test:{origins.impostor.port}": {},
    }
    network = Network(
        hosts=[*(f"*.hosts.test:{port}" for port in (http, https, bare)), *credentials],
        credentials=[
            {"host": host, "valueFrom": {"name": "tokens", "key": host.partition(".")[0]}, **form}
            for host, form in credentials.items()
        ],
    )
    started = Proxy(tmp_path_factory.mktemp("proxy"), network, origins.ca, f"http://{OPENED}:{http}/sandboxes")
    for file in started.secrets.values():
        # As `echo` and most editors leave it.
        file.write_text(f"{GIT_TOKEN}\n")
    try:
        yield started.start()
    finally:
        started.process.kill()
        started.process.wait()
    assert GIT_TOKEN not in started.text
    assert "Traceback" not in started.text
