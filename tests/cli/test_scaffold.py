"""What `threadyard new` leaves in the folder, beside the app itself."""

# ruff: noqa: F811 - the fixtures are imported
import json
import re
from hashlib import sha256

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.cli.running import cli
from tests.server.auth.test_authorization import issuer, serve  # noqa: F401
from tests.serving import Server
from threadyard.loading.app import load_app
from threadyard.testing import Script


@pytest.mark.parametrize("template", ["basic", "research"])
def test_each_yaml_file_of_a_new_app_points_to_a_schema_that_it_passes(tmp_path, template):
    cli(tmp_path, "new", "my app", "--template", template)

    files = list(tmp_path.rglob("*.yaml"))
    assert sorted(file.name for file in files) == ["agent.yaml", "threadyard.yaml"]
    for file in files:
        path = re.match(r"# yaml-language-server: \$schema=(\.\S+)\n", file.read_text())[1]
        schema = json.loads((file.parent / path).read_text())
        assert schema["title"] == file.name
        Draft7Validator(schema).validate(yaml.safe_load(file.read_text()))


async def test_the_authentication_examples_do_nothing_until_renamed_and_then_keep_each_thread_to_its_user(
    tmp_path, scripted
):
    cli(tmp_path, "new", ".")
    assert not load_app(tmp_path).hooks
    for example in tmp_path.glob("src/*.example"):
        example.rename(example.with_suffix(""))
    digests = " ".join(f"{name}={sha256(f'key of {name}'.encode()).hexdigest()}" for name in ("ann", "bob"))
    scripted.add(Script().user("Let me in").reply("Welcome."))
    server = Server(tmp_path, scripted.url, API_KEY_DIGESTS=digests).start()

    async def statuses(key):
        """Of a run on Ann's thread, of reading it, and of making another."""
        async with server.client() as api:
            api.headers.update({"x-api-key": key} if key else {})
            ran = await api.wait("anns", "Let me in", route="/hello#agent")
            read, made = await api.get("/threads/anns/state"), await api.post("/threads", json={})
            return ran.status_code, read.status_code, made.is_success

    try:
        assert await statuses("key of ann") == (200, 200, True)
        assert await statuses("key of bob") == (403, 404, True)
        for stranger in (None, "ann", digests.split()[0].removeprefix("ann=")):
            assert await statuses(stranger) == (401, 404, False)
    finally:
        server.kill()


async def test_with_a_jwt_the_examples_keep_each_thread_to_its_subject_and_tenant(tmp_path, serve, issuer):
    cli(tmp_path, "new", "made")
    files = {f"src/{each.stem}": each.read_text() for each in tmp_path.glob("made/src/*.example")}
    files["src/app/who/index.py"] = "async def workflow(input, ctx):\n    return [ctx.tenant, ctx.request['user']]\n"
    run = {"route": "/who#workflow", "input": {}}

    async with serve(files) as ann:
        assert (await ann.post("/threads/t/runs/wait", json=run)).json() == ["acme", "ann"]
        assert (await ann.get("/threads/t")).status_code == 200
        for other in (issuer.sign("bob"), issuer.sign("ann", org="rival")):
            assert (await ann.post("/threads/t/runs/wait", json=run, headers=other)).status_code == 403
            assert (await ann.get("/threads/t", headers=other)).status_code == 404
