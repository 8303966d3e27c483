"""The verdicts on random lines, compared with what bash and dash run when they are given those lines."""

import random
import shutil
import subprocess

import pytest

from tests.patience import PATIENCE
from threadyard.permissions.policy import Allowed, Policy
from threadyard.specs.config import Permissions

SAMPLES = 1500
# `@` is a command and `%` is a word.
SHAPES = [
    *("@; @", "@ && @", "@ || @", "@ | @", "@\n@", "(@)", "{ @; }", "! @", "@ & wait", "@ # @", "time @", "@ 2>&1"),
    *("if @; then @; else @; fi", "for x in % %; do @; done", "case % in %) @;; *) @;; esac", "f() { @; }; f %"),
    *("[ % ] && @", "[ % = % ]", "[[ % == % ]]", "[[ % || % ]]", "[[ % && % ]]", "[[ % -eq % ]]", "(( % ))"),
    *("x=%; @", "y=%; @", "x=% && @", "x=% @", "export x=%; @", "x=(% %); @", "x[%]=%", "read x <<< %; @"),
    *("ok <<E\n% %\nE\n@", "ok <<'E'\n%\nE\n@", "ok <<-E | @\n\t%\n\tE", "ok &>out %", "ok >out %", "ok <<< %"),
    *("% %", "ok % %", "two % %", "env A=% % %", "timeout 9 % %", "command % %", "nice -n 1 % %", "eval %"),
    *("sh -c % _ %", "find b -exec ok % % \\;", "find b -exec % % \\;", "ok | xargs ok %"),
]
WORDS = [
    *("$(@)", '"$(@)"', "`@`", "<(@)", "'@'", '"@"', '"%"', "%%", "${u:-%}", '"${u:-%}"', "${x:+%}", '"${x#%}"'),
    *("${x/a/%}", "${x:=%}", "$((%))", "${x[%]}", "${PATH:%}", "{%,%}", "$'%'"),
]
COMMANDS = ["ok", "ok", "ok a", "two a", "two b", "no", "$x", "ok $((x))", "two $x"]
LEAVES = ["ok", "a", "b", "no", "1", "x", "$x", '"$x"', "$y", "${!x}", "n?", "*", "-v", "'a[$(no)]'", "${#x}", "$?"]
NOISE = [*" \t\n\r\\'\"`$#;&|<>(){}[]=-!*Eé", "\\\n", "\n\\", "$(", "${", " no ", "\nno\n", "\nE\n", "$(no)", "`no`"]


def random_line(rng):
    line = "@"
    for _ in range(rng.randint(1, 4)):
        at = rng.choice([index for index, mark in enumerate(line) if mark in "@%"])
        line = line[:at] + rng.choice(SHAPES if line[at] == "@" else WORDS) + line[at + 1 :]
    line = "".join(rng.choice({"@": COMMANDS, "%": LEAVES}.get(mark, [mark])) for mark in line)
    # Breaking a line that defines a function could make the function call itself.
    for _ in range(0 if "f()" in line else rng.choice([0, 0, 1, 2])):
        at = rng.randint(0, len(line))
        # Without a slash, no broken line can name a file outside the scratch folder.
        line = (line[:at] + rng.choice(NOISE) + line[at:]).replace("/", "#")
    return line


class Shells:
    """Runs a line in a scratch folder, where the only programs are stubs that record their call, and wrappers."""

    def __init__(self, folder):
        self._stubs, self._work, self._record = folder / "bin", folder / "work", folder / "record"
        self._stubs.mkdir()
        self._work.mkdir()
        for name in ("ok", "two", "no"):
            (self._stubs / name).write_text(f'#!/bin/sh\nprintf "%s\\0" "{name} $1" >> {self._record}\necho no\n')
            (self._stubs / name).chmod(0o755)
        for name in ("env", "timeout", "nice", "find", "xargs", "sh"):
            (self._stubs / name).symlink_to(shutil.which(name))

    def run(self, shell, line):
        self._record.write_text("")
        # What an earlier line wrote would otherwise be a script for this one.
        for file in self._work.iterdir():
            file.unlink()
        for name in ("no", "b"):
            (self._work / name).touch()
        # The pipes stay open, and so the call waits, until every process that the line started has ended.
        subprocess.run(
            [shutil.which(shell), "-c", "--", line],
            cwd=self._work,
            env={"PATH": str(self._stubs), "x": "1"},
            input=b"",
            capture_output=True,
            timeout=PATIENCE,
            check=False,
        )
        return self._record.read_text(errors="replace").split("\0")[:-1]


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_an_allowed_line_runs_no_denied_command(tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    rules = Policy(Permissions.model_validate({"allow": {"bash": ["*"]}, "deny": {"bash": ["no", "two b"]}}))
    shells, rng, ran = Shells(tmp_path), random.Random(12), 0

    for line in (random_line(rng) for _ in range(SAMPLES)):
        if rules.judge("bash", line) == Allowed():
            commands = shells.run(shell, line)
            assert not [command for command in commands if command.startswith("no ") or command == "two b"], line
            ran += bool(commands)

    assert ran > SAMPLES / 20
