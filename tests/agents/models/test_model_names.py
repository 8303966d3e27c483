"""Warnings about a model's name, and the names that the project itself uses."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents.models import sdk_models
from threadyard.agents.models.names import warning_for

ROOT = Path(__file__).parents[3]
KNOWN = "runtime/threadyard/specs/known_models.json"
LISTED = sdk_models.listed()
DEPRECATED = {name for listing in LISTED.values() for name, status in listing.items() if status != "current"}


def test_the_known_models_are_those_of_the_pinned_sdks():
    assert json.loads((ROOT / KNOWN).read_text()) == LISTED, "Run `make models`."


@pytest.mark.parametrize(
    ("model", "provider", "said"),
    [
        ("gpt-5-mini", "openai", "is deprecated, with a shutdown date of 2026-12-11"),
        ("gpt-4o-search-preview", "openai", "is deprecated, with a shutdown date of 2026-07-23"),
        ("gpt-5.1-mini", "openai", "is deprecated"),
        ("claude-opus-4-5", "anthropic", "is deprecated, with a shutdown date of 2027-01-22"),
        ("models/gemini-2.5-pro", "google", "is deprecated"),
        ("llama-3.1-8b-instant", "groq", "is deprecated"),
        ("apac.anthropic.claude-opus-4-5-20251101-v1:0", "bedrock", "is deprecated"),
        ("gpt-4o", "azure", "is deprecated by its maker (openai), with a shutdown date of 2027-01-14"),
        ("gemini-2.5-pro", "openai", "is deprecated by its maker (google)"),
        *(
            (model, provider, "is deprecated by its maker (anthropic), with a shutdown date of 2027-01-22")
            for model, provider in [("claude-opus-4-5@20251101", "vertex"), ("anthropic/claude-opus-4.5", "openrouter")]
        ),
    ],
)
def test_a_deprecated_model_is_warned_of_with_its_date(model, provider, said):
    assert warning_for(model, provider) == f"The model {model} {said}. Name a current model."


@pytest.mark.parametrize(
    ("model", "provider", "meant"),
    [
        *((slip, "openai", "gpt-5.4-mini") for slip in ("gpt5.4-mini", "GPT-5.4-Mini", "gpt-5-4-mini", "gtp-5.4-mini")),
        *((f"gpt-5.4-{slip}", "openai", "gpt-5.4-mini") for slip in ("min", "mni", "minni", "mimi", "minii", "mini ")),
        ("claude-sonnet-4.6", "anthropic", "claude-sonnet-4-6"),
        ("claude-4-6-sonnet", "anthropic", "claude-sonnet-4-6"),
        ("claude-haiku-4.5@20251001", "vertex", "claude-haiku-4-5@20251001"),
        ("models/gemini-3.8-flsh", "google", "models/gemini-3.8-flash"),
        ("mistral-small-lastest", "mistral", "mistral-small-latest"),
        ("eu.anthropic.claude-sonet-4-6", "bedrock", "eu.anthropic.claude-sonnet-4-6"),
    ],
)
def test_a_likely_misspelling_is_given_the_name_meant(model, provider, meant):
    assert warning_for(model, provider).endswith(f"is used as written. Did you mean {meant}?")


def test_a_deprecated_name_is_not_suggested_without_saying_so():
    assert warning_for("gpt4o", "openai").endswith(
        "gpt-4o? That one is deprecated, with a shutdown date of 2027-01-14."
    )


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("gpt-5.9-mini", "openai"),
        ("gpt-5.4-mini-2027-03-17", "openai"),
        ("gpt-6-sky", "openai"),
        ("ft:gpt-5.4-mini:acme::a1", "openai"),
        ("claude-sonnet-4.6", "openai"),
        ("claude-sonnet-6-5", "anthropic"),
        ("claude-haiku-4-5@20251001", "vertex"),
        ("apac.anthropic.claude-sonnet-4-6", "bedrock"),
        ("gpt-54-mini", "azure"),
        ("llama-3.1-8b-instant", "ollama"),
        ("gpt-4o", "a provider of the future"),
        ("", "openai"),
        ("模型\n" * 1000, "google"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_new_version_or_a_name_of_ones_own_gets_no_warning(model, provider):
    assert warning_for(model, provider) is None


def test_no_listed_name_is_taken_for_a_misspelling():
    warnings = [warning_for(name, provider) for provider, listing in LISTED.items() for name in listing]
    assert [warning for warning in warnings if warning and "Did you mean" in warning] == []


def test_the_warnings_need_no_providers_package():
    code = """
import sys
sys.modules.update(dict.fromkeys(["anthropic", "langchain_anthropic"]))
from threadyard.agents.models.names import warning_for
print(warning_for("claude-opus-4-5", "anthropic"))
"""
    assert "2027-01-22" in subprocess.check_output([sys.executable, "-c", code], text=True)


def deprecated_in(text):
    """Whole names only. One that goes on as a pattern does, such as `gpt-5[.0-9]`, stands for a family."""
    for word, following in re.findall(r"([\w./:@-]+)(.?)", text):
        word = word.rstrip(".:").replace("@", "-")
        endings = {word, *(word[match.end() :] for match in re.finditer("[/:]", word))}
        if following not in ("[", "\\", "(", "…"):
            yield from endings & DEPRECATED


def test_a_name_is_found_in_prose_and_code_but_not_in_a_longer_name_or_a_pattern():
    assert [*deprecated_in('Use gpt-4o. `o3`, "openai:gpt-5", openai/gpt-4.1')] == ["gpt-4o", "o3", "gpt-5", "gpt-4.1"]
    assert [*deprecated_in(r"gpt-5.4-mini, boto3, gpt-5[.\d]*, gpt-5\.4, `o3…`")] == []


def test_the_project_names_no_deprecated_model():
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", ":!tests", f":!{KNOWN}"]
    paths = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    contents = {path: (ROOT / path).read_bytes() for path in paths if (ROOT / path).is_file()}
    assert "README.md" in contents
    texts = {path: content.decode(errors="replace") for path, content in contents.items() if b"\0" not in content}
    assert [f"{path}: {name}" for path, text in texts.items() for name in deprecated_in(text)] == []
