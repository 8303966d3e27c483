"""Claude, through Anthropic's Messages API."""

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AnyMessage, SystemMessage

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings, signs_prefix

_EFFORTS = ("low", "medium", "high", "xhigh")
_BREAKPOINT = {"type": "ephemeral"}


def make(settings: Settings) -> Model:
    return claude(settings, "anthropic", base_url=settings.url, api_key=settings.key)


def claude(settings: Settings, provider: str, **connection: object) -> Model:
    client = settings.client(
        ChatAnthropic,
        "model_kwargs.extra_body",
        max_tokens=settings.spec.max_output_tokens,
        reasoning_effort=settings.effort(_EFFORTS),
        timeout=TIMEOUT_SECONDS,
        stream_chunk_timeout=TIMEOUT_SECONDS,
        max_retries=0,
        **connection,
    )
    dialect = Dialect(
        one_system_message=True, signs_prefix=signs_prefix(settings.spec.model), finish=_cache_system_prompt
    )
    # This breakpoint is at the end of each request, where the next one will find it.
    return Model(client, f"{provider}/messages/{settings.spec.model}", dialect, {"cache_control": _BREAKPOINT})


def _cache_system_prompt(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Set a breakpoint after the tools and the system prompt, which all threads share."""
    if not isinstance(messages[0], SystemMessage):
        return messages
    return [SystemMessage([{"type": "text", "text": messages[0].text, "cache_control": _BREAKPOINT}]), *messages[1:]]
