"""Keeping and replacing .venv. The environments are real. pip and uv are stand-ins, so nothing is downloaded."""

import shlex
import sys

import pytest

from tests.packaging.checkout import Checkout, write_program

# Takes the place of `python -m venv`, most of whose time goes to installing pip.
MAKE_VENV = """
import pathlib, sys, venv
folder = pathlib.Path(sys.argv[-1]).resolve()
venv.create(folder, symlinks=True)
(next(folder.glob("lib/*/site-packages")) / "pip.py").touch()
(folder / "bin/pip").write_text(f"#!{folder}/bin/python")
(folder / "bin/uv").write_text('#!/bin/sh\\necho "$@"')
(folder / "bin/uv").chmod(0o755)
"""
PYTHON = f"""[ "$1 $2" = "-m venv" ] && set -- -c {shlex.quote(MAKE_VENV)} "$3"
exec {shlex.quote(sys.executable)} "$@\""""


def python_with(change):
    """Runs `python -c CODE` as another Python would."""
    return f'exec {shlex.quote(sys.executable)} -c "import sys; {change}; $2"'


OLD_PYTHON = python_with("sys.version_info = (3, 9, 6)")


@pytest.fixture
def checkout(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.stand_in("python3", script=PYTHON)
    return checkout


def installs(checkout, target, **variables):
    """What uv was asked for."""
    done = checkout.run("make", target, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.partition("--editable ")[2].strip()


def test_each_set_of_packages_is_installed_once_and_holds_the_smaller_ones(checkout):
    assert installs(checkout, "venv-demo") == "."
    assert installs(checkout, "venv") == ".[all] --group dev"
    assert [installs(checkout, target) for target in ("venv-demo", "venv")] == ["", ""]
    assert installs(checkout, "venv-bench") == ".[all] --group dev --group bench"
    assert [installs(checkout, target) for target in ("venv-demo", "venv", "venv-bench")] == ["", "", ""]


def test_after_a_pin_changes_the_demo_does_not_vouch_for_the_tests_packages(checkout):
    installs(checkout, "venv")
    (checkout.root / "constraints.txt").write_text("uv==1\n")
    assert [installs(checkout, target) for target in ("venv-demo", "venv")] == [".", ".[all] --group dev"]


def test_a_failed_install_is_tried_again(checkout):
    installs(checkout, "venv-demo")
    write_program(checkout.root / ".venv/bin/uv", "exit 1")
    assert [checkout.run("make", "venv").returncode for _ in range(2)] == [2, 2]


def too_old(checkout):
    write_program(checkout.root / ".venv/bin/python", OLD_PYTHON)


def gone(checkout):
    (checkout.root / ".venv/bin/python").unlink()
    (checkout.root / ".venv/bin/python").symlink_to(checkout.programs / "uninstalled")


def upgraded_in_place(checkout):
    next(checkout.root.glob(".venv/lib/python*")).rename(checkout.root / ".venv/lib/python3.0")


def moved(checkout):
    checkout.root = checkout.root.rename(checkout.root.with_name("elsewhere"))


def not_the_one_asked_for(checkout):
    write_program(checkout.root / ".venv/bin/python", python_with("sys.version = 'another'"))
    return {"PYTHON": "python3"}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (too_old, "its Python is older than 3.11"),
        (gone, "its Python has moved or is gone"),
        (upgraded_in_place, "its Python has changed"),
        (moved, "it was made in another folder"),
        (not_the_one_asked_for, "PYTHON names another Python"),
    ],
)
def test_a_venv_of_the_wrong_python_is_replaced(checkout, spoil, reason):
    installs(checkout, "venv")
    variables = spoil(checkout) or {}
    done = checkout.run("make", "venv", **variables)
    assert f"Replacing .venv, since {reason}" in done.stderr
    assert "--group dev" in done.stdout
    assert installs(checkout, "venv", **variables) == ""


def test_an_active_venv_is_not_asked_to_make_its_own_replacement(checkout):
    installs(checkout, "venv")
    moved(checkout)
    assert installs(checkout, "venv", PATH=f"{checkout.root}/.venv/bin:{checkout.programs}")


def test_a_new_python_is_found_beside_an_old_python3(checkout):
    checkout.stand_in("python3", script=OLD_PYTHON)
    checkout.stand_in("python3.13", script=PYTHON)
    assert installs(checkout, "venv-demo") == "."


def test_a_python_that_will_not_do_is_refused_and_the_venv_stays(checkout):
    installs(checkout, "venv")
    checkout.stand_in("old", script=python_with("sys.version_info = sys.version = (3, 9, 6)"))
    refused = checkout.run("make", "venv", PYTHON="old")
    assert refused.returncode == 2
    assert "Python 3.11 or later with its venv module, which PYTHON=old is not" in refused.stderr
    assert installs(checkout, "venv") == ""
