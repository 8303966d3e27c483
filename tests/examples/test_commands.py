"""Run each page's console blocks as a reader would, and compare what they print with what the page shows."""

import doctest
import subprocess
from pathlib import Path

import pytest

from tests.manual import PAGES, commands_of, folder_of, steps_of
from tests.patience import PATIENCE
from tests.serving import MODEL_KEY, THREADYARD, Server, environment, write_app
from threadyard.testing import Script, ScriptedModel

ADDRESS = "localhost:8000"
# What the model says on each page that asks it anything.
SCRIPTS = Path(__file__).with_name("scripts")
END = "\x1e"


def run_in_one_shell(commands, folder, variables):
    script = "".join(f"{command}\nprintf '{END}'\n" for command in commands)
    path = f"{THREADYARD.parent}:{environment()['PATH']}"
    shell = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=folder,
        env=environment(PATH=path, HOME=str(folder.parent), **variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=4 * PATIENCE,
    )
    *outputs, rest = shell.stdout.split(END)
    assert shell.returncode == 0, f"$ {commands[len(outputs)]}\n{rest}"
    return outputs


def matches(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, flags)


def compare(commands, shown, printed):
    for command, want, got in zip(commands, shown, printed, strict=True):
        assert matches(want, got), f"$ {command}\nThe page shows:\n{want}\nIt printed:\n{got}"


def test_the_tutorial_can_be_followed_from_an_empty_folder(tmp_path):
    commands, shown = zip(*steps_of("tutorial.md"), strict=True)
    with ScriptedModel(Script.load(SCRIPTS / "tutorial.yaml"), api_key=MODEL_KEY) as model:
        variables = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": MODEL_KEY}
        compare(commands, shown, run_in_one_shell(commands, write_app(tmp_path / "projects", {}), variables))


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page) and page != "tutorial.md"])
def test_a_pages_commands_print_what_it_shows(page, tmp_path, request):
    files, (commands, shown) = folder_of(page), zip(*commands_of(page), strict=True)
    folder, script = write_app(tmp_path / "app", files), (SCRIPTS / page).with_suffix(".yaml")
    with ScriptedModel(Script.load(script) if script.exists() else Script(), api_key=MODEL_KEY) as model:
        server = Server(folder, model.url).start()
        request.addfinalizer(server.kill)
        address = server.url.removeprefix("http://")
        write_app(folder, {name: text.replace(ADDRESS, address) for name, text in files.items()})
        variables = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": MODEL_KEY, "THREADYARD_URL": server.url}
        printed = run_in_one_shell([each.replace(ADDRESS, address) for each in commands], folder, variables)

    compare(commands, shown, [each.replace(address, ADDRESS) for each in printed])
