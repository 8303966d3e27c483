"""A server's names and schemas, as the providers get them."""

import json
import random
import re

import pytest
from jsonschema import Draft202012Validator

from tests.agents.mcp_servers.servers import faulty
from tests.agents.models.identity import token_service
from tests.agents.models.providers import APIS, agent, variables
from tests.serving import Server, write_app
from threadyard.agents.tools.json_text import decode_json_text
from threadyard.agents.tools.mcp.names import full_name, full_names
from threadyard.agents.tools.mcp.schemas import UnfitSchema, argument_names, outline, portable

TEXT = {"type": "string"}
AWKWARD = {
    "$schema": "http://json-schema.org/draft-04/schema#",
    "type": "object",
    "definitions": {"node": {"type": "object", "properties": {"next": {"$ref": "#/definitions/node"}}}},
    "properties": {
        "tree": {"$ref": "#/definitions/node", "description": "A tree."},
        "pair": {"type": "array", "items": [TEXT, {"$ref": "#/properties/pair/items/0"}]},
        "remote": {"$ref": "https://tickets.test/schema"},
        "$ref": TEXT,
        "size": {
            "type": "number",
            "examples": [{"$ref": "x"}],
            "minimum": 0,
            "exclusiveMinimum": True,
            "required": True,
        },
    },
    "oneOf": [{"properties": {"kind": {"const": kind}}, "required": ["kind"]} for kind in "ab"],
}


def test_an_awkward_schema_becomes_a_plain_one():
    assert portable(AWKWARD) == {
        "type": "object",
        "properties": {
            "tree": {"type": "object", "properties": {"next": {}}, "description": "A tree."},
            "pair": {"type": "array", "prefixItems": [TEXT, TEXT], "items": {}},
            "remote": {},
            "size": {"type": "number", "minimum": 0},
            "kind": {"anyOf": [{"const": "a"}, {"const": "b"}]},
        },
    }


def test_references_cannot_make_a_schema_vast():
    levels = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 50} for n in range(10)}

    with pytest.raises(UnfitSchema, match="more than 32,000 characters"):
        portable({"$defs": levels, "$ref": "#/$defs/d0"})


def test_any_json_gives_a_valid_schema_or_is_refused():
    chance = random.Random(0)
    words = ["type", "properties", "items", "anyOf", "allOf", "$ref", "required", "additionalProperties", "a"]
    leaves = ["#", "#/properties/a", "#/anyOf/0", "object", "array", True, False, None, 1, ["a"], {}, {}, TEXT]

    def value(depth):
        if not depth or chance.random() < 0.3:
            return chance.choice(leaves)
        return [value(depth - 1)] if chance.random() < 0.3 else schema(depth - 1)

    def schema(depth):
        return {word: value(depth) for word in chance.sample(words, chance.randint(1, 2))}

    fit = []
    for _ in range(400):
        try:
            fit.append(plain := portable(schema(3)))
        except UnfitSchema:
            continue
        assert plain["type"] == "object"
        assert not {"anyOf", "allOf"} & set(plain)
        assert '"$ref":' not in json.dumps(plain)
        argument_names(plain)
        decode_json_text({"a": '[{"a": "{}"}]'}, outline(plain))
    assert len(fit) > 50
    Draft202012Validator.check_schema({"anyOf": fit})


def test_every_tool_gets_a_valid_name_of_its_own():
    chance = random.Random(0)
    for _ in range(200):
        tools = {chance.choice(["", "x" * 70]) + "".join(chance.choices("a._/é", k=2)) for _ in range(10)} | {"a_a"}
        names = full_names("server", tools)

        assert {tool for tool in tools if re.fullmatch("[A-Za-z0-9_-]+", tool)} <= {*names.values()}
        assert all(name == full_name("server", tool) for name, tool in names.items())
        assert names["server_a_a"] == "a_a"
        assert all(re.fullmatch("server_[A-Za-z0-9_-]{1,57}", name) for name in names)


@pytest.mark.slow
async def test_every_provider_takes_the_schemas_and_an_image(tmp_path, scripted, model, everything_http, tickets):
    with faulty() as odd, token_service() as (token_url, _):
        odd.listing = {"tools": [{"name": "a.b/c" * 20, "inputSchema": AWKWARD}]}
        urls = {"every": everything_http.url, "tickets": tickets.url, "odd": odd.url}
        more = f"mcpServers: {json.dumps({name: {'url': url} for name, url in urls.items()})}\n"
        agents = {f"src/app/{name}/agent.yaml": agent(api, scripted.origin, more) for name, api in APIS.items()}
        server = Server(write_app(tmp_path, agents), scripted.url, **variables(tmp_path, token_url)).start()
        try:
            async with server.client() as api:
                for name in APIS:
                    api.route = f"/{name}#agent"
                    assert (await model.call(api, name, "every_get-tiny-image"))["status"] == "success"
                    for tool in ("every_get-annotated-message", "tickets_labels_set", "odd_a_b_c"):
                        assert tool in json.dumps(model.request), name
        finally:
            server.kill()
    assert "refused the history" not in server.log
    assert "left out" not in server.log
