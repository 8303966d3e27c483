"""The `env` setting of threadyard.yaml. That `dev` watches its file is tested with the rest of `dev`."""

import json

import pytest

from tests.cli.running import cli
from tests.serving import write_app
from threadyard.cli.options import environment
from threadyard.errors import StartupError, code_of
from threadyard.loading.app import load_config

APP = {
    "threadyard.yaml": "env: src/local vars",
    "src/app/echo/index.py": "import os\n\n\ndef workflow(input):\n    return [os.getenv(name) for name in 'ABC']\n",
    ".env": "A=default\nC=default",
}


def test_a_command_loads_the_named_file_in_place_of_the_default_as_an_editor_saved_it(tmp_path):
    write_app(tmp_path / "app", APP | {"src/local vars": "\ufeffA='né'\r\n\r\n# Ours\r\nexport B=named\r\n"})

    done = cli(tmp_path, "run", "/echo", "--cwd", "app", stdin="{}", B="set")

    assert json.loads(done.stdout) == ["né", "set", None]


def test_the_option_replaces_the_named_file_which_wins_over_langgraph_json(tmp_path):
    manifest = json.dumps({"graphs": {"g": "./g.py:g"}, "env": {"A": "manifest"}})
    write_app(tmp_path, APP | {"src/local vars": "A=named\nB=named", "other": "A=option", "langgraph.json": manifest})

    assert environment(tmp_path)["A"] == "named"
    assert [environment(tmp_path, tmp_path / "other").get(name) for name in "AB"] == ["option", None]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"src/local vars/": ""}, "is a folder"),
        ({"src/local vars": "A=secret".encode("utf-16")}, "UTF-8"),
        ({"src/local vars": "A=secret".encode("utf-16-le")}, "UTF-8"),
        ({"src/local vars": "A=1\r\n\r\nB='secret\r\n"}, "line 3"),
        ({"src/local vars": "A: secret"}, "line 1"),
    ],
)
def test_a_bad_file_is_named_with_its_fault_and_without_its_values(tmp_path, files, cause):
    with pytest.raises(StartupError, match=f"local vars.*{cause}") as refusal:
        environment(write_app(tmp_path, APP | files))
    assert "secret" not in str(refusal.value)
    assert code_of(refusal.value.problems[0]) == "invalid_environment"


def test_a_missing_file_is_a_warning_since_a_clone_and_an_image_have_none(tmp_path, capsys):
    assert "A" not in environment(write_app(tmp_path, APP))
    assert "src/local vars, which does not exist" in capsys.readouterr().err


@pytest.mark.parametrize("value", ["{A: b}", "./workspace/vars", '"a\\0"'])
def test_a_setting_that_is_no_safe_path_is_refused(tmp_path, value):
    write_app(tmp_path, APP | {"threadyard.yaml": f"env: {value}"})

    assert "threadyard.yaml: env: " in cli(tmp_path, "check", status=2).stderr


def test_the_file_and_what_it_links_to_stay_out_of_an_image(tmp_path):
    write_app(tmp_path, APP | {"src/real": "A=1"})
    (tmp_path / "src/local vars").symlink_to(tmp_path / "src/real")

    cli(tmp_path, "build")

    lines = (tmp_path / ".dockerignore").read_text().splitlines()
    assert {"src/local?vars", "src/real"} <= set(lines[lines.index("!src") :])
    write_app(tmp_path, {".dockerignore": "\n".join(line for line in lines[1:] if line != "src/real")})
    assert "add: src/real" in cli(tmp_path, "build", status=1).stderr


@pytest.mark.parametrize("value", ["../app/workspace/vars", "link"])
def test_no_other_path_to_a_file_in_the_workspace_is_taken(tmp_path, value):
    root = write_app(tmp_path / "app", APP | {"threadyard.yaml": f"env: {value}", "workspace/vars": "A=1"})
    (root / "link").symlink_to("workspace/vars")

    with pytest.raises(StartupError, match=r"threadyard\.yaml: env: is in workspace/"):
        load_config(root)


@pytest.mark.parametrize(("options", "file"), [((), "src/local vars"), (("--env-file", "other"), "other")])
def test_verify_asks_for_a_key_in_the_file_that_is_loaded(tmp_path, options, file):
    write_app(tmp_path, APP | {"src/app/a/agent.yaml": "model: claude-sonnet-5-6", "other": ""})

    assert f"turns will fail. Put it in {file}.\n" in cli(tmp_path, "verify", *options).stdout
