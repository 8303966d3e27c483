import os
from contextlib import closing

import pytest

from tests.testing.client import connect
from tests.testing.sdks import SDKS
from threadyard.testing import ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def client(model):
    with connect(model.url) as client:
        yield client


@pytest.fixture
def no_credentials(monkeypatch):
    """Each client is given a dummy key. This keeps it from any settings of the machine's as well."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK", raising=False)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)


@pytest.fixture(params=SDKS)
def sdk(request, model, no_credentials):
    with closing(SDKS[request.param](model.origin)) as sdk:
        yield sdk


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param
