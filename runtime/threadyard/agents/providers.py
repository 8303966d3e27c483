"""What differs between the model providers. Nothing here imports one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from threadyard.specs.base import Provider

# The longest silence from a model. Reasoning models think for minutes before their first word.
TIMEOUT_SECONDS = 600

Options = Mapping[str, object]


def _efforts(option: str, *levels: str) -> Mapping[str, Options]:
    return {level: {option: level} for level in levels}


_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh")
_THINKING_TOKENS = dict(zip(_LEVELS, (0, 512, 1024, 8192, 24_576, 24_576), strict=True))


def _stop_openrouter_retries(model: Any) -> None:
    # max_retries=0 leaves the SDK's default in force, which is to retry for an hour.
    model.client.sdk_configuration.retry_config = None


@dataclass(frozen=True)
class Integration:
    langchain_name: str
    family: str | None
    """Matches the start of the model names that mean this provider."""
    key_variable: str | None
    url_variable: str
    efforts: Mapping[str, Options] = field(default_factory=lambda: _efforts("reasoning_effort", *_LEVELS))
    options: Options = field(default_factory=lambda: {"timeout": TIMEOUT_SECONDS, "max_retries": 0})
    """A timeout, and no retries beneath ours."""
    adjust: Callable[[Any], None] | None = None


# These clients count the first attempt as a retry.
_ONE_ATTEMPT = {"timeout": TIMEOUT_SECONDS, "max_retries": 1}

INTEGRATIONS: Mapping[Provider, Integration] = {
    "openai": Integration(
        "openai",
        r"(ft:)?(gpt-(?!oss)|chatgpt|o\d)",
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        # Chat completions is the API that gateways and local servers implement.
        # LangChain would ask only OpenAI itself for a stream's token counts.
        options={"timeout": TIMEOUT_SECONDS, "max_retries": 0, "use_responses_api": False, "stream_usage": True},
    ),
    "anthropic": Integration(
        "anthropic",
        "claude",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        _efforts("reasoning_effort", "low", "medium", "high", "xhigh"),
    ),
    "google": Integration(
        "google_genai",
        "gemini",
        "GOOGLE_API_KEY",
        "GOOGLE_API_ENDPOINT",
        {level: {"thinking_budget": tokens} for level, tokens in _THINKING_TOKENS.items()},
        _ONE_ATTEMPT,
    ),
    "mistral": Integration(
        "mistralai",
        "(open-)?(mistral|mixtral|ministral|magistral|codestral|devstral|pixtral)",
        "MISTRAL_API_KEY",
        "MISTRAL_BASE_URL",
        options=_ONE_ATTEMPT,
    ),
    "groq": Integration("groq", None, "GROQ_API_KEY", "GROQ_API_BASE"),
    "ollama": Integration(
        "ollama",
        None,
        None,
        "OLLAMA_HOST",
        {"none": {"reasoning": False}, **_efforts("reasoning", "low", "medium", "high")},
        {"client_kwargs": {"timeout": TIMEOUT_SECONDS}},
    ),
    "xai": Integration("xai", "grok", "XAI_API_KEY", "XAI_API_BASE"),
    "openrouter": Integration(
        "openrouter",
        None,
        "OPENROUTER_API_KEY",
        "OPENROUTER_API_BASE",
        {level: {"reasoning": {"effort": level}} for level in _LEVELS},
        {"timeout": TIMEOUT_SECONDS * 1000, "max_retries": 0},
        _stop_openrouter_retries,
    ),
}


def provider_of(model: str) -> Provider | None:
    families = ((name, integration.family) for name, integration in INTEGRATIONS.items())
    return next((name for name, family in families if family and re.match(family, model, re.IGNORECASE)), None)
