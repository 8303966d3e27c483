"""Outside a cluster nothing filters a sandbox's network, and nothing lets a user think so. No engine is needed."""

import json

import pytest
import yaml

from tests.cli.running import cli
from tests.serving import CODER, write_app
from threadyard.errors import StartupError
from threadyard.loading.app import load_config
from threadyard.specs.sandbox import Network

OPEN = CODER | {"threadyard.yaml": "sandbox: {docker: {network: allow}}"}
OWN_PROVIDER = """
from threadyard.sandbox.local import LocalProvider

def provider(state_dir):
    return LocalProvider(state_dir / "own")
"""
FILTERS = [field.alias for name, field in Network.model_fields.items() if name != "mode"]


@pytest.mark.parametrize("name", FILTERS)
def test_each_of_a_clusters_network_settings_is_refused_wherever_it_is_put(tmp_path, name):
    setting = {name: ["packages.example.com"]}
    for sandbox in (setting, {"network": setting}, {"docker": setting}, {"docker": {"network": setting}}):
        (tmp_path / "threadyard.yaml").write_text(yaml.safe_dump({"sandbox": sandbox}))
        with pytest.raises(StartupError, match=f"{name} cannot be enforced outside a cluster.*in an AgentApp"):
            load_config(tmp_path)


def test_a_server_warns_as_it_starts_that_allow_filters_nothing(start_server):
    assert "allow, which filters nothing" in start_server(OPEN).log


@pytest.mark.parametrize(
    ("files", "status", "warnings"),
    [
        (OPEN, 1, ["sandbox.docker.network is allow"]),
        (OPEN | {"src/sandbox.py": OWN_PROVIDER}, 0, ["sandbox.docker is not used"]),
        (CODER | {"threadyard.yaml": "sandbox: {docker: {}}"}, 1, []),
    ],
)
def test_verify_warns_of_a_network_that_is_not_confined_as_it_may_seem(tmp_path, files, status, warnings):
    done = cli(write_app(tmp_path, files), "verify", "--json", status=status, DOCKER_HOST=f"unix://{tmp_path}/none")
    found = [each for each in json.loads(done.stdout)["checks"] if each["name"] == "sandbox"]
    assert [each["message"].partition(",")[0] for each in found if each["status"] == "warning"] == warnings
    assert [each["code"] for each in found if each["status"] == "failed"] == ["sandbox_unavailable"] * status
