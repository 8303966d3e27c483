"""A copy of the set-up scripts, on a machine that has only the programs that a test gives it."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
_BASICS = ("awk", "bash", "cat", "cksum", "cut", "dirname", "grep", "make", "rm", "sed", "sort")


class Checkout:
    def __init__(self, folder):
        self.root, self.programs = folder / "check out", folder / "bin"
        for part in (".ci", "kind"):
            shutil.copytree(ROOT / part, self.root / part)
        for file in ("Makefile", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / file, self.root)
        self.programs.mkdir()
        for name in _BASICS:
            (self.programs / name).symlink_to(shutil.which(name))

    def stand_in(self, *names, script=""):
        for name in names:
            write_program(self.programs / name, script)

    def remove(self, *names):
        for name in names:
            (self.programs / name).unlink()

    def run(self, *command, **variables):
        env = {"PATH": str(self.programs)} | variables
        return subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True, check=False)


def write_program(path, script):
    # It may be a link to a real program, which must not be written through.
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
