"""The three APIs whose streams Threadyard reads itself, each with LangChain's own client for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI

from benchmarks.turns.rig import MODEL

_CLAUDE = "claude-sonnet-5-5"
_KEY: Any = "unused"


@dataclass(frozen=True)
class Api:
    name: str
    agent: Mapping[str, object]
    """What an agent.yaml says to use it."""
    bare: Callable[[str], BaseChatModel]
    """Makes LangChain's client, from the scripted model's URL."""


def anthropic_variables(model_url: str) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": model_url.removesuffix("/v1"), "ANTHROPIC_API_KEY": _KEY}


APIS = (
    Api("Chat Completions", {"model": MODEL}, lambda url: ChatOpenAI(model=MODEL, base_url=url, api_key=_KEY)),
    Api(
        "Responses",
        {"model": MODEL, "api": "responses"},
        lambda url: ChatOpenAI(model=MODEL, base_url=url, api_key=_KEY, use_responses_api=True, store=False),
    ),
    Api(
        "Anthropic Messages",
        {"model": _CLAUDE},
        lambda url: ChatAnthropic(model=_CLAUDE, base_url=url.removesuffix("/v1"), api_key=_KEY),
    ),
)
