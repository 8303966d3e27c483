"""Azure OpenAI, through its v1 API. A model's name there is the name of its deployment."""

import os
from collections.abc import Callable

from azure.identity import WorkloadIdentityCredential, get_bearer_token_provider

from threadyard.agents.models.model import Model, ModelUnavailable, Settings
from threadyard.agents.models.providers import openai

_SCOPE = "https://cognitiveservices.azure.com/.default"


def make(settings: Settings) -> Model:
    if not settings.url:
        raise ModelUnavailable("AZURE_OPENAI_ENDPOINT")
    url = settings.url.rstrip("/").removesuffix("/v1").removesuffix("/openai") + "/openai/v1"
    # A deployment's name need not say what model it is, and the newer ones reason about tools only on Responses.
    reasons = settings.spec.reasoning is not None
    return openai.at(url, settings, settings.key or _workload_identity(), "azure", prefers_responses=reasons)


def _workload_identity() -> Callable[[], str]:
    """A function that gives a current Entra token. AKS sets these variables in a Pod that has an identity."""
    if not os.environ.get("AZURE_FEDERATED_TOKEN_FILE"):
        raise ModelUnavailable("AZURE_OPENAI_API_KEY")
    for name in ("AZURE_CLIENT_ID", "AZURE_TENANT_ID"):
        if not os.environ.get(name):
            raise ModelUnavailable(name)
    return get_bearer_token_provider(WorkloadIdentityCredential(), _SCOPE)
