"""`make push` and the release's version check. Docker is a stand-in here, which records its arguments."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
DIGEST = f"sha256:{'a' * 64}"
DOCKER = f"""#!/bin/sh
[ "$1" = info ] && exit 0
echo "$@" >>"$0.arguments"
[ -z "$PUSH_FAILS" ] || exit 1
while [ "$1" != --metadata-file ]; do shift; done
echo '{{"containerimage.config.digest": "sha256:other", "containerimage.digest": "{DIGEST}"}}' >"$2"
"""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.fixture
def push(tmp_path):
    (tmp_path / "docker").write_text(DOCKER)
    (tmp_path / "docker").chmod(0o755)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    return lambda *variables: run("make", "push", *variables, cwd=ROOT, env=env)


def test_the_package_and_both_charts_have_one_version():
    checked = run(ROOT / ".ci/check-version.sh", f"v{VERSION}")
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize("file", ["pyproject.toml", "charts/threadyard/Chart.yaml", "charts/threadyard-app/Chart.yaml"])
def test_a_version_that_differs_from_the_tag_stops_the_release(tmp_path, file):
    for folder in (".ci", "charts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / file).write_text((ROOT / file).read_text().replace(VERSION, "99.0.0"))
    refused = run(tmp_path / ".ci/check-version.sh", f"v{VERSION}")
    assert refused.returncode == 1
    assert f"{file}: version is '99.0.0'" in refused.stderr


def test_push_prints_the_command_that_installs_what_it_pushed(push, tmp_path):
    pushed = push("REGISTRY=registry.test:5000/team/", "TAG=1", "PLATFORMS=linux/amd64,linux/arm64")
    assert pushed.stdout.startswith("helm upgrade --install threadyard charts/threadyard ")
    assert f"image.repository=registry.test:5000/team/threadyard --set image.digest={DIGEST} " in pushed.stdout
    assert f" --set image.egressDigest={DIGEST} " in pushed.stdout
    options = "--platform linux/amd64,linux/arm64 --tag registry.test:5000/team/threadyard"
    stock, egress = (tmp_path / "docker.arguments").read_text().splitlines()
    assert (f"{options}:1 --push" in stock, stock.split()[-1]) == (True, ".")
    assert (f"{options}:1-egress --push" in egress, egress.split()[-1]) == (True, "egress")


@pytest.mark.parametrize(
    ("variable", "bases"), [("BASE", [["BASE=python:3"], []]), ("EGRESS_BASE", [[], ["BASE=python:3"]])]
)
def test_each_image_has_a_base_of_its_own(push, tmp_path, variable, bases):
    push("REGISTRY=registry.test", f"{variable}=python:3")
    builds = (tmp_path / "docker.arguments").read_text().splitlines()
    assert [[word for word in build.split() if word.startswith("BASE=")] for build in builds] == bases


def test_a_failed_push_prints_no_command(push):
    failed = push("REGISTRY=registry.test", "PUSH_FAILS=1")
    assert (failed.returncode, failed.stdout) == (2, "")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ([], "REGISTRY is not set"),
        (["REGISTRY=https://registry.test"], "no scheme"),
        (["REGISTRY=registry.test/Team"], "lower case"),
        (["REGISTRY=registry.test", "TAG=a b"], "TAG is 'a b'"),
        (["REGISTRY=registry.test", "BUILDER=other"], "BUILDER is 'other'"),
    ],
)
def test_a_bad_variable_is_refused_before_anything_is_built(push, tmp_path, variables, message):
    refused = push(*variables)
    assert refused.returncode != 0
    assert message in refused.stderr
    assert not (tmp_path / "docker.arguments").exists()
