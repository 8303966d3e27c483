"""An app's own settings under an AgentApp's."""

import json

import pytest

from tests.serving import CODER, write_app
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.server.hosting.assembly import checked
from threadyard.server.settings import read_settings

SANDBOX = {"namespace": "n", "startupTimeout": "1m", "commandTimeout": "1m", "idleTimeout": "1m"}
BASE = {"name": "a", "namespace": "n", "agents": {}, "auth": {"mode": "none"}, "sandbox": SANDBOX}


@pytest.fixture
def deploy(tmp_path):
    def deploy(agentapp, own="", **variables):
        write_app(tmp_path, CODER | {"threadyard.yaml": own, "agentapp.json": json.dumps(BASE | agentapp)})
        settings = read_settings(tmp_path, {"THREADYARD_AGENTAPP": str(tmp_path / "agentapp.json"), **variables})
        checked(app := load_app(tmp_path, settings.deployed), settings)
        return app, settings

    return deploy


@pytest.mark.parametrize("url", ["", "sqlite:///tmp/each-its-own.db"])
def test_an_app_that_asks_for_postgres_never_falls_back_to_a_file(deploy, url):
    with pytest.raises(StartupError, match="does not begin with postgresql://"):
        deploy({"needsPostgres": True}, DATABASE_URL=url)


def test_an_app_on_its_volume_leaves_database_url_to_its_tools(deploy):
    assert deploy({}, DATABASE_URL="postgresql://orders")[1].database_url is None
    assert deploy({"needsPostgres": True}, DATABASE_URL="postgresql://ours")[1].database_url == "postgresql://ours"


def test_an_images_bypass_cannot_void_the_agentapps_deny_rules(deploy):
    denying, bypass = {"deny": {"bash": ["rm"]}}, "permissions: {mode: bypass}"
    with pytest.raises(StartupError, match="would void"):
        deploy({"permissions": denying}, bypass)
    assert deploy({"permissions": denying | {"mode": "interactive"}}, bypass)[0].config.permissions.mode != "bypass"
    assert deploy({}, bypass)[0].config.permissions.mode == "bypass"


def test_another_model_does_not_inherit_the_first_ones_provider(deploy):
    own = "summarization: {model: claude-x, provider: anthropic}"
    assert deploy({"summarization": {"model": "gpt-5.4-mini"}}, own)[0].config.summarization.provider is None
    assert deploy({"summarization": {"maxTokens": 9}}, own)[0].config.summarization.provider == "anthropic"
