"""Read the models that the pinned SDKs list. `make models` writes them to specs/known_models.json.

LangChain's profiles come from the models.dev project. They say that a model is deprecated, but not when it ends.
"""

import json
import re
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import get_args

from anthropic.resources.messages.messages import DEPRECATED_MODELS
from anthropic.types import Model
from openai.types.shared import ResponsesModel, chat_model

Listing = dict[str, str]

_PROFILES = {
    "anthropic": "langchain_anthropic",
    "bedrock": "langchain_aws",
    "google": "langchain_google_genai",
    "groq": "langchain_groq",
    "mistral": "langchain_mistralai",
    "openai": "langchain_openai",
    "openrouter": "langchain_openrouter",
    "xai": "langchain_xai",
}


def listed() -> dict[str, Listing]:
    """By provider and name: "current", "deprecated", or the date of the shutdown."""
    found = {provider: _profiled(package) for provider, package in _PROFILES.items()}
    found["openai"] = _current(ResponsesModel) | found["openai"] | _openai_shutdowns()
    found["anthropic"] = _current(Model) | found["anthropic"] | _anthropic_shutdowns()
    return found


def _profiled(package: str) -> Listing:
    profiles = import_module(f"{package}.data._profiles")._PROFILES
    return {name: "deprecated" if each.get("status") == "deprecated" else "current" for name, each in profiles.items()}


def _current(union: object) -> Listing:
    return {name: "current" for literal in get_args(union) for name in get_args(literal)}


def _openai_shutdowns() -> Listing:
    """They are only in a docstring, as items such as `- "a", "b": Announced shutdown date: 2027-04-01.`"""
    _, notes = Path(chat_model.__file__).read_text().split("Deprecated values:")
    found = {}
    for item in notes.split("\n- ")[1:]:
        names, note = item.split('":', 1)
        date = re.search(r"\d{4}-\d\d-\d\d", note)
        found |= dict.fromkeys(re.findall(r'"([^"]+)"', names + '"'), date[0] if date else "deprecated")
    return found


def _anthropic_shutdowns() -> Listing:
    return {name: _iso(date) for name, date in DEPRECATED_MODELS.items()}


def _iso(date: str) -> str:
    return f"{datetime.strptime(re.sub(r'(st|nd|rd|th),', '', date) + ' Z', '%B %d %Y %z'):%Y-%m-%d}"


if __name__ == "__main__":
    text = json.dumps(listed(), indent=2, sort_keys=True)
    (Path(__file__).parents[3] / "runtime/threadyard/specs/known_models.json").write_text(text + "\n")
