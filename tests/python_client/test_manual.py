"""The programs in docs/guides/clients/client.md, against that page's app."""

import os
import runpy
import subprocess
import sys
import tarfile

import pytest

from tests.manual import app_of
from tests.serving import MODEL_KEY, Server, write_app
from threadyard.client import Client
from threadyard.testing import Script

# What an install without constraints.txt gets.
NEWEST_DEEPAGENTS = "deepagents==0.7.32"


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("app"), app_of("client.md")), scripted.url).start()
    yield server
    server.kill()


@pytest.fixture
def run(server, scripted, monkeypatch, tmp_path, capsys):
    variables = {"THREADYARD_URL": server.url, "OPENAI_BASE_URL": scripted.url, "OPENAI_API_KEY": MODEL_KEY}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)

    def run(name):
        runpy.run_path(str(server.root / name))
        return capsys.readouterr().out

    return run


def test_the_clients_examples_do_what_they_say(run, scripted):
    scripted.add(Script().user("Say hello.").reply("Hello there."))
    assert [run(name) for name in ("first.py", "stream.py", "build.py")] == ["south,5\n", "Hello there.", "building\n"]
    with tarfile.open("out.tar") as archive:
        assert any(name.endswith("stamp") for name in archive.getnames())


def expect_the_answer(server, scripted, run, *drafts):
    with Client(server.url) as client:
        client.threads.delete("report-1")
        root = client.commands.run("report-1", "pwd -P").stdout.strip()
        script, path = Script().user("Work out 6 times 7"), f"{root}/answer.py"
        for content in (*drafts, "print(6 + 7)"):
            script = script.call("write_file", file_path=path, content=content)
        scripted.add(
            script.call("edit_file", file_path=path, old_string="+", new_string="*")
            .call("execute", command="python3 answer.py")
            .reply("It printed ", quote_result=True)
        )
        assert run("deep.py").startswith("It printed 42\n")
        assert client.files.read("report-1", "answer.py") == b"print(6 * 7)"


def test_a_deep_agent_writes_edits_and_runs_a_program_in_the_sandbox(run, server, scripted):
    expect_the_answer(server, scripted, run)


@pytest.mark.usefixtures("run")
@pytest.mark.slow
def test_so_does_one_of_the_newest_deepagents_which_may_also_replace_a_file(server, scripted, tmp_path):
    install = ["-m", "uv", "pip", "install", "--quiet", "--python", sys.executable, "--no-deps", "--target", "newest"]
    subprocess.run([sys.executable, *install, NEWEST_DEEPAGENTS], check=True)

    def run(name):
        variables = os.environ | {"PYTHONPATH": str(tmp_path / "newest")}
        return subprocess.check_output([sys.executable, server.root / name], env=variables, text=True)

    expect_the_answer(server, scripted, run, "a first draft")
