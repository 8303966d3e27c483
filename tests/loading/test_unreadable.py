"""What cannot be read is never taken for absent."""

import json
import os
import subprocess
import sys

import pytest

from tests.patience import PATIENCE
from tests.serving import write_app

# Root stays the files' owner, and is held to their modes like any other.
HELD_TO_MODES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
LOAD_EACH = """
import json, sys
from pathlib import Path
from threadyard.errors import code_of
from threadyard.loading.app import load_app

def problems(root):
    try:
        return [[code_of(each), each] for each in load_app(root).problems]
    except Exception as error:
        return [["raised", repr(error)]]

print(json.dumps({root.name: problems(root) for root in Path(sys.argv[1]).iterdir()}))
"""
AGENT = "model: m\n"
APP = {
    "threadyard.yaml": "appDir: routes\n",
    "routes/a/agent.yaml": AGENT,
    "routes/a/tools/own.py": "def own(): ...\n",
    "routes/a/skills/s/SKILL.md": "",
    "routes/b/c/agent.yaml": AGENT,
    "routes/_draft/agent.yaml": AGENT,
    "routes/lost+found/": "",
    "src/middleware.py": "import rules\ndef middleware(request): ...\n",
    "src/rules.py": "",
    "src/thread_access/__init__.py": "",
    "src/filesystem.py": "",
    "src/sandbox/__init__.py": "",
    "src/tools/shared.py": "def shared(): ...\n",
}
STOPPING = [
    (".", 0o000, "invalid_config"),
    (".", 0o444, "invalid_config"),
    ("threadyard.yaml", 0o000, "invalid_config"),
    ("src", 0o000, "invalid_hook"),
    ("src", 0o444, "invalid_hook"),
    ("src/middleware.py", 0o000, "invalid_hook"),
    ("src/filesystem.py", 0o000, "invalid_hook"),
    ("src/thread_access", 0o000, "invalid_hook"),
    ("src/thread_access/__init__.py", 0o000, "invalid_hook"),
    ("src/sandbox", 0o444, "invalid_hook"),
    ("src/tools", 0o000, "invalid_tool"),
    ("src/tools", 0o111, "invalid_tool"),
    ("routes", 0o000, "invalid_route"),
    ("routes/a", 0o444, "invalid_route"),
    ("routes/a/tools", 0o000, "invalid_tool"),
    ("routes/b", 0o000, "invalid_route"),
    ("routes/b", 0o111, "invalid_route"),
    ("routes/b/c", 0o000, "invalid_route"),
]
HARMLESS = [
    (".", 0o111),
    ("src", 0o111),
    ("routes/_draft", 0o000),
    ("routes/lost+found", 0o000),
    ("routes/a/skills", 0o000),
]
LINKS = ["src", "src/thread_access", "src/tools", "routes"]


def name_of(place, change):
    return f"{place.replace('/', '-')}-{change}"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """The codes and problems of an app for each case. One process loads them all."""
    apps, changed = tmp_path_factory.mktemp("apps"), []
    for place, mode, *_ in [*STOPPING, *HARMLESS, ("src/rules.py", 0o000)]:
        changed.append(write_app(apps / name_of(place, mode), APP) / place)
        changed[-1].chmod(mode)
    for place in LINKS:
        link = write_app(apps / name_of(place, "link"), APP) / place
        link.rename(link.with_name("_moved"))
        link.symlink_to("nowhere")
    command = [*HELD_TO_MODES, sys.executable, "-B", "-c", LOAD_EACH, apps]
    try:
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout)
    finally:
        for path in changed:
            path.chmod(0o700)


@pytest.mark.parametrize(("place", "mode", "code"), STOPPING)
def test_what_cannot_be_read_stops_start_up_and_is_named_once(found, place, mode, code):
    problems = [each for each in found[name_of(place, mode)] if each[0] != "no_routes"]

    [(given, problem)] = problems
    assert given == code
    assert problem.startswith(f"{'The app folder' if place == '.' else place}: cannot be read: Permission denied.")


def test_an_import_that_cannot_be_read_is_named_with_the_file_that_needs_it(found):
    [(_, problem)] = found[name_of("src/rules.py", 0o000)]

    assert problem.startswith("src/middleware.py: imports src/rules.py, which cannot be read: Permission denied.")


@pytest.mark.parametrize(("place", "mode"), HARMLESS)
def test_what_loading_does_not_need_may_be_unreadable(found, place, mode):
    assert found[name_of(place, mode)] == []


@pytest.mark.parametrize("place", LINKS)
def test_a_link_to_nothing_is_not_taken_for_an_empty_folder(found, place):
    [(_, problem)] = found[name_of(place, "link")]

    assert problem.startswith(f"{place}: cannot be read: It is a link to nothing.")


def test_a_folder_of_the_workspace_that_cannot_be_read_is_not_left_out_of_a_threads_copy(tmp_path):
    write_app(tmp_path, {"sub/notes.txt": ""})
    survey = "import pathlib, sys, threadyard.sandbox.seed as seed; seed._survey(pathlib.Path(sys.argv[1]))"
    (tmp_path / "sub").chmod(0)

    done = subprocess.run(
        [*HELD_TO_MODES, sys.executable, "-B", "-c", survey, tmp_path], capture_output=True, text=True
    )

    (tmp_path / "sub").chmod(0o700)
    assert "PermissionError" in done.stderr
