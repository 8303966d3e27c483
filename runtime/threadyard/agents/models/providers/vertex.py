"""Gemini and Claude on Vertex AI, with Google's default credentials: on GKE, the Pod's workload identity."""

import os

from threadyard.agents.models.model import TIMEOUT_SECONDS, Model, ModelUnavailable, Settings
from threadyard.agents.models.providers import google
from threadyard.agents.models.registry import family_of


def make(settings: Settings) -> Model:
    # Without a project, the client would look for credentials at start-up, and stop it if there were none.
    if not (project := os.environ.get("GOOGLE_CLOUD_PROJECT")):
        raise ModelUnavailable("GOOGLE_CLOUD_PROJECT")
    location = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
    if family_of(settings.spec.model) == "anthropic":
        return _claude(settings, project, location)
    return google.gemini(settings, "vertex", vertexai=True, project=project, location=location, base_url=settings.url)


def _claude(settings: Settings, project: str, location: str) -> Model:
    from anthropic import AnthropicVertex, AsyncAnthropicVertex

    from threadyard.agents.models.providers import anthropic

    url = settings.url and f"{settings.url.rstrip('/')}/v1"
    client, async_client = (
        kind(project_id=project, region=location, base_url=url, timeout=TIMEOUT_SECONDS, max_retries=0)
        for kind in (AnthropicVertex, AsyncAnthropicVertex)
    )
    return anthropic.claude(settings, "vertex", client=client, async_client=async_client)
