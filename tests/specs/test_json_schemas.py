import re
from functools import cache

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.manual import DOCS, PAGES, app_of
from threadyard.loading.yaml_specs import BrokenFile, parse_spec
from threadyard.specs import mcp
from threadyard.specs.json_schemas import MODELS, json_schema

AGENT, APP = "agent.yaml", "threadyard.yaml"
SERVER = "mcpServers: {a: {%s}}"


@cache
def validator(name):
    Draft7Validator.check_schema(schema := json_schema(name))
    return Draft7Validator(schema)


def verdicts(name, text):
    """Whether the loader takes the text, and whether the schema does."""
    text = f"model: m\n{text}" if name == AGENT else text
    try:
        loads = bool(parse_spec(text, MODELS[name], example=""))
    except BrokenFile:
        loads = False
    return loads, validator(name).is_valid(yaml.safe_load(text))


def test_every_file_of_the_templates_the_examples_and_the_manual_passes():
    folders = (DOCS.parent / "runtime/threadyard/cli/templates/basic", *DOCS.parent.glob("examples/*/"))
    patterns = ("threadyard.yaml", "src/**/agent.yaml", "agent/threadyard.yaml", "agent/src/**/agent.yaml")
    files = {str(file): file.read_text() for folder in folders for each in patterns for file in folder.glob(each)}
    assert len(files) >= 7
    files |= {f"{page}/{name}": text for page in PAGES for name, text in app_of(page).items()}

    faults = [
        (place, fault.message)
        for place, text in files.items()
        if (name := place.rpartition("/")[2]) in MODELS
        for fault in validator(name).iter_errors(yaml.safe_load(text))
    ]

    assert faults == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (APP, "# Nothing yet."),
        (APP, "toolOutput: {ttl: 1h30m, gcThrottle: 0.5s, maxSize: 1000}"),
        (APP, "sandbox: {maxCommandTimeout: null, docker: {cpu: 0.5, memory: 1Gi, idleTimeout: 90s}}"),
        (APP, "summarization: {enabled: 'Yes', maxTokens: '12_000'}"),
        (APP, "summarization: {enabled: 1}"),
        (AGENT, "fallbackModels: [small, {model: large, reasoning: {effort: low}}]"),
        (AGENT, "temperature: 1e-1\nretry: {baseDelay: 500ms}\nresponseFormat: null"),
        (AGENT, "modelOptions: {stop: [a], deep: {er: null}}\nresponseFormat: {type: object}"),
        (AGENT, SERVER % "url: 'http://a', transport: streamable_http, description: Ours"),
        (AGENT, SERVER % "url: 'http://a', type: streamableHttp"),
        (AGENT, SERVER % "command: a, args: [--port, 80], env: {PORT: 80}"),
        *[(AGENT, SERVER % f"command: a, {key}: {empty}") for key in sorted(mcp._IF_SET) for empty in ("[]", "false")],
    ],
)
def test_the_schema_takes_each_form_that_the_loader_takes(name, text):
    assert verdicts(name, text) == (True, True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (APP, "permisions: {}"),
        (APP, "app_dir: src/app"),
        (APP, "permissions: {deny: {bash: rm}}"),
        (APP, "permissions: {mode: ask}"),
        (APP, "toolOutput: {ttl: 3 hours}"),
        (APP, "toolOutput: {ttl: 30}"),
        (APP, "sandbox: {docker: {memory: 1GB}}"),
        (APP, "sandbox: {docker: {memory: [1]}}"),
        (APP, "summarization: {enabled: maybe}"),
        (AGENT, "systemPromt: Hello"),
        (AGENT, "maxSteps: 0"),
        (AGENT, "maxSteps: many"),
        (AGENT, "fallbackModels: [{model: large, temprature: 1}]"),
        (AGENT, SERVER % "command: a, disabled: true"),
        (AGENT, SERVER % "url: 'http://a', type: sse"),
    ],
)
def test_the_schema_refuses_the_mistakes_that_the_loader_refuses(name, text):
    assert verdicts(name, text) == (False, False)


@pytest.mark.parametrize("name", MODELS)
def test_every_key_is_described_and_has_a_default_that_can_be_written(name):
    schema = json_schema(name)
    for title, model in {name: schema, **schema["definitions"]}.items():
        for key, field in model.get("properties", {}).items():
            assert field.get("description"), (title, key)
            if "default" in field:
                checker = Draft7Validator(field | {"definitions": schema["definitions"]})
                assert checker.is_valid(field["default"]), (title, key)
    assert not re.search("x-kubernetes|prefixItems", str(schema))
