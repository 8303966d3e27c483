"""What an AG-UI client brings to a run beside its input, as it is stored with the run."""

from typing_extensions import TypedDict

from threadyard.specs.base import JsonObject


class FrontEnd(TypedDict):
    tools: dict[str, JsonObject]
    """By name, in OpenAI's form, which every LangChain model takes."""
    context: str
    results: dict[str, JsonObject]
    """Tool messages by call id. Only a resume has any here, since it has no input to hold them."""
