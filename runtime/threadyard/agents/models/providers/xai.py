"""xAI, which speaks Chat Completions."""

from langchain_xai import ChatXAI

from threadyard.agents.models.model import Model, Settings
from threadyard.agents.models.providers import openai


def make(settings: Settings) -> Model:
    profile = ChatXAI(model=settings.spec.model, api_key="unused").profile
    return openai.chat(settings.url or "https://api.x.ai/v1", settings, settings.key or "", "xai", profile)
