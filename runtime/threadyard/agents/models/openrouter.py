"""OpenRouter."""

from langchain_openrouter import ChatOpenRouter

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings


def make(settings: Settings) -> Model:
    effort = settings.effort()
    client = settings.client(
        ChatOpenRouter,
        "model_kwargs",
        base_url=settings.url,
        api_key=settings.key,
        max_tokens=settings.spec.max_output_tokens,
        reasoning=effort and {"effort": effort},
        timeout=TIMEOUT_SECONDS * 1000,
        max_retries=0,
    )
    # max_retries=0 leaves the SDK's default in force, which is to retry for an hour.
    client.client.sdk_configuration.retry_config = None
    # Claude's rules hold when it is reached through here.
    is_claude = settings.spec.model.startswith("anthropic/")
    dialect = Dialect(attachments_in_results=False, signs_prefix=is_claude)
    cached = {"cache_control": {"type": "ephemeral"}} if is_claude else {}
    return Model(client, f"openrouter/chat/{settings.spec.model}", dialect, cached)
