"""Which API is at which path."""

from collections.abc import Mapping

from threadyard.testing.apis.anthropic.anthropic_messages import AnthropicMessages, ClaudeOnVertex
from threadyard.testing.apis.anthropic.bedrock import BedrockConverse
from threadyard.testing.apis.base import Api
from threadyard.testing.apis.gemini import Gemini
from threadyard.testing.apis.mistral import Mistral
from threadyard.testing.apis.ollama_chat import OllamaChat
from threadyard.testing.apis.openai.chat_completions import ChatCompletions
from threadyard.testing.apis.openai.gateways import GroqChat, OpenRouterChat
from threadyard.testing.apis.openai.responses import Responses

_VERTEX = "/{version:v1|v1beta1}/projects/{project}/locations/{location}/publishers"
_GENERATE = "models/{model}:{method:generateContent|streamGenerateContent}"

PATHS: Mapping[str, type[Api]] = {
    "/groq/openai/v1/chat/completions": GroqChat,
    "/openrouter/api/v1/chat/completions": OpenRouterChat,
    "/v1/chat/completions": ChatCompletions,
    "/openai/v1/chat/completions": ChatCompletions,
    "/v1/responses": Responses,
    "/openai/v1/responses": Responses,
    "/v1/messages": AnthropicMessages,
    _VERTEX + "/anthropic/models/{model}:{method:rawPredict|streamRawPredict}": ClaudeOnVertex,
    "/{version:v1|v1beta}/" + _GENERATE: Gemini,
    f"{_VERTEX}/google/{_GENERATE}": Gemini,
    # Vertex AI with an API key, which names no project.
    "/{version:v1|v1beta1}/publishers/google/" + _GENERATE: Gemini,
    "/api/chat": OllamaChat,
    "/mistral/v1/chat/completions": Mistral,
    "/model/{model}/{method:converse|converse-stream}": BedrockConverse,
}
