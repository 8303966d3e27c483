"""An app with an agent for each provider's API. Each uses its real client, and the scripted model answers them all."""

import base64
import json
from typing import NamedTuple

from tests.serving import CODER, MODEL_KEY

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
assert base64.b64decode(PIXEL).startswith(b"\x89PNG")


class Api(NamedTuple):
    provider: str
    model: str
    path: str
    settings: str = ""
    returns_reasoning: bool = True
    """Whether the API takes reasoning back."""


EFFORT = "reasoning: {effort: medium}\n"
APIS = {
    "responses": Api("openai", "gpt-5.4-mini", "/v1", f"api: responses\n{EFFORT}"),
    "chat": Api("openai", "deepseek-reasoner", "/v1"),
    "azure": Api("azure", "gpt-5.4-mini", "", EFFORT),
    "anthropic": Api("anthropic", "claude-sonnet-5-6", "", EFFORT),
    "google": Api("google", "gemini-3.8-flash", "", EFFORT),
    "vertex": Api("vertex", "gemini-3.8-flash", "", EFFORT),
    "vertex-claude": Api("vertex", "claude-sonnet-5-6", "", EFFORT),
    "bedrock": Api("bedrock", "us.anthropic.claude-sonnet-5-5", "", EFFORT),
    "mistral": Api("mistral", "magistral-medium-latest", "/mistral/v1"),
    "ollama": Api("ollama", "qwen3", ""),
    "groq": Api("groq", "openai/gpt-oss-120b", "/groq", returns_reasoning=False),
    "xai": Api("xai", "grok-4.7", "/v1"),
    "openrouter": Api("openrouter", "deepseek/deepseek-r1", "/openrouter/api/v1"),
}

TOOLS = {
    "src/tools/screenshot.py": f'''\
from langchain_core.tools import tool


@tool
def screenshot() -> list[dict]:
    """Take a picture."""
    return [{{"type": "text", "text": "The page:"}}, {{"type": "image", "base64": "{PIXEL}", "mime_type": "image/png"}}]
''',
    "src/tools/echo.py": '''\
from typing import Any, Literal


def echo(text: str = "", level: Literal[1, 2] = 1, items: list[Any] = []) -> list:
    """Give the arguments back."""
    return [text, level, items]
''',
}


def agent(api, origin, more=""):
    key = "" if api.provider in ("vertex", "bedrock") else "apiKeyEnv: SCRIPTED\n"
    reach = f"provider: {api.provider}\nmodel: {api.model}\nbaseUrl: {origin}{api.path}\n{key}{api.settings}"
    return f"{reach}systemPrompt: You write code.\nplan: '- [ ] Look around'\nretry: {{baseDelay: 0s}}\n{more}"


def app(origin):
    agents = {f"src/app/{name}/agent.yaml": agent(api, origin) for name, api in APIS.items()}
    rules = 'permissions: {allow: {bash: ["echo", "python3", "sh", "sleep", "seq"]}}\n'
    return CODER | TOOLS | agents | {"threadyard.yaml": rules}


def variables(folder, token_url):
    """A server's environment. Vertex and Bedrock get their credentials as a workload does, from a stand-in."""
    (folder / "identity").write_text("the-pods-token")
    account = {
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/test/providers/test",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": token_url,
        "credential_source": {"file": str(folder / "identity")},
    }
    (folder / "account.json").write_text(json.dumps(account))
    return {
        "SCRIPTED": MODEL_KEY,
        "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "account.json"),
        "GOOGLE_CLOUD_PROJECT": "test",
        "AWS_REGION": "us-east-1",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": token_url,
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(folder / "identity"),
        **CONFINED,
    }


# Whatever else a cloud's SDK might ask for goes to a closed port.
CONFINED = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "HTTP_PROXY": "http://127.0.0.1:1",
    "HTTPS_PROXY": "http://127.0.0.1:1",
    "NO_PROXY": "127.0.0.1,localhost",
}
