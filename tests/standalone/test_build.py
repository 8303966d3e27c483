"""What the langgraph target refuses, and what it writes beside the graphs."""

import pytest

from tests.serving import CODER, write_app
from threadyard.build import langgraph
from threadyard.loading.app import load_app

REMEMBERS = {"src/app/coder/agent.yaml": "model: gpt-5.4-mini\nmemory: {scope: [route]}"}


def app_of(folder, files):
    return load_app(write_app(folder, CODER | files), langgraph_json=False)


@pytest.mark.parametrize(("files", "refused"), [(REMEMBERS, ["src/embeddings.py"]), ({}, [])])
def test_an_embedder_is_refused_where_recall_would_have_used_it(tmp_path, files, refused):
    app = app_of(tmp_path, files | {"src/embeddings.py": "embeddings = None"})

    assert [each.partition(":")[0] for each in langgraph.obstacles(app)] == refused


@pytest.mark.parametrize(("source", "refused"), [("def memory(): ...", ["src/stores.py"]), ("memory = {}", [])])
def test_an_apps_own_stores_are_refused(tmp_path, source, refused):
    app = app_of(tmp_path, {"src/stores.py": source})

    assert [each.partition(":")[0] for each in langgraph.obstacles(app)] == refused


@pytest.mark.parametrize("naming", [{"threadyard.yaml": "env: my.vars"}, {"langgraph.json": '{"env": "./my.vars"}'}])
def test_the_image_gets_no_file_of_variables_and_no_local_state(tmp_path, naming):
    files = {"my.vars": "", "tools-env/pyvenv.cfg": "", "workspace/client.pem": ""}

    said = list(langgraph.build(app_of(tmp_path, files | naming)))

    lines = set((tmp_path / ".dockerignore").read_text().splitlines())
    assert {"my.vars", "**/.env*", "**/.threadyard", "**/.langgraph_api", "tools-env"} <= lines
    assert "*" not in lines
    assert "Left out workspace/client.pem, which looks like a secret" in said


def test_an_authors_dockerignore_is_kept_and_what_it_lacks_is_named(tmp_path):
    said = "\n".join(langgraph.build(app_of(tmp_path, {".dockerignore": "**/.env*\n"})))

    assert (tmp_path / ".dockerignore").read_text() == "**/.env*\n"
    assert ("**/.threadyard" in said, "**/.env*" in said) == (True, False)
