import random
import shutil
import subprocess

import pytest

from tests.patience import PATIENCE
from threadyard.errors import StartupError
from threadyard.permissions.policy import Allowed, Denied, Policy, Unknown
from threadyard.server.settings import read_settings
from threadyard.specs.config import Permissions


def policy(mode=None, **rules):
    return Policy(Permissions.model_validate(rules), mode)


LISTED = policy(allow={"bash": ["ls", "cat", "git status"]})
ALL_BUT = policy(allow={"bash": ["*"]}, deny={"bash": ["rm", "git push"]})


@pytest.mark.parametrize(
    "line",
    [
        "ls -la *.py 'é' 2>&1 | cat >/dev/null",
        "l\"\"s; 'git' st\\atus && (ls) # touch x",
        'ls "$(cat a) $HOME" `ls` <(ls) \\\n  b',
        'for f in a b; do cat "${f}" < a; done',
        "cat <<EOF\na $(ls)\nEOF\nls",
        "cat <<'EOF' | cat\n$(touch x)\nEOF",
    ],
)
def test_a_line_of_allowed_commands_is_allowed(line):
    assert LISTED.judge("bash", line) == Allowed()


@pytest.mark.parametrize(
    ("line", "suggestion"),
    [
        ("lsx", "lsx"),
        ("./ls", "./ls"),
        ("ls; touch x y", "touch x"),
        ("ls $(touch x)", "touch x"),
        ("cat <<EOF\na $(touch x)\nEOF", "touch x"),
        ("cat <<EOF\n`touch x`\nEOF", "touch x"),
        ("cat <<EOF\n  $(touch x)\nEOF", "touch x"),
        ("ls `ls \\`touch x\\``", "touch x"),
        ("ls\n\\touch x", "touch x"),
        ("ls ${a:-$(touch x)}", "touch x"),
        ("git statusx", "git statusx"),
        ("'*'", "'*'"),
        ("'my tool' 'a b' c", "'my tool' 'a b'"),
    ],
)
def test_the_first_command_that_is_not_allowed_is_suggested_and_its_grant_covers_no_more(line, suggestion):
    assert LISTED.judge("bash", line) == Unknown(suggestion)
    assert LISTED.judge("bash", line, [suggestion]) == Allowed()
    assert LISTED.judge("bash", "other", [suggestion]) == Unknown("other")


@pytest.mark.parametrize(
    "line",
    [
        *("ls > x", "ls >& x", "ls &>> x", "PATH=. ls", "ls() { cat; }", "$x", "l*", "ls $((x))", "((ls))", "ls '"),
        *("for PATH in .; do ls; done", "ls ${x:=y}", "ls {PATH}>/dev/null", "ls\\\nx", "ls\rx", "cat < $x"),
        pytest.param("ls " + "$(ls " * 5000 + ")" * 5000, id="deep"),
        pytest.param("ls " * 1_000_000, id="long"),
    ],
)
def test_a_line_that_writes_assigns_or_cannot_be_analysed_is_never_allowed_by_a_rule(line):
    verdict = LISTED.judge("bash", line)
    assert isinstance(verdict, Unknown)
    assert not verdict.grantable


@pytest.mark.parametrize(
    "line",
    [
        *('r""m x', "/bin/rm x", "\\rm x", "ls $(rm x)", "sudo -u me rm x", "env A=1 rm", "ls | xargs -n1 rm"),
        *("sh -c 'ls; rm x'", "eval 'r''m' x", "sudo bash -lc \"eval 'git push'\"", "find . -exec rm {} +"),
        *("A=1 rm x > y", "case a in a) rm x;; esac", "git >/dev/null push"),
    ],
)
def test_a_denied_command_is_denied_anywhere_in_the_line(line):
    assert isinstance(ALL_BUT.judge("bash", line), Denied)


def test_a_star_allows_what_is_not_denied_unless_a_denied_command_could_hide_in_it():
    for line in ("A=1 make > log", "echo rm", "rmdir x", "git pull $x", "bash build.sh"):
        assert ALL_BUT.judge("bash", line) == Allowed(), line
    for line in ("$x", "git $x", 'sh -c "$x"', "echo a | sh", "ls '", "eval " * 5000):
        assert isinstance(ALL_BUT.judge("bash", line), Unknown), line
        assert policy(allow={"bash": ["*"]}).judge("bash", line) == Allowed()


def test_paths_match_by_whole_components_and_deny_beats_a_grant():
    paths = policy(allow={"readFile": ["/data"]}, deny={"readFile": ["/data/keys/"]})
    assert paths.judge("readFile", "/data/a/b") == Allowed()
    assert paths.judge("readFile", "/data/keys/a", ["/data/keys/"]) == Denied("/data/keys/")
    assert paths.judge("readFile", "/database/a") == Unknown("/database/")
    assert paths.judge("writeFile", "/data/a") == Unknown("/data/")
    assert paths.judge("listDir", "/etc") == Unknown("/etc")


@pytest.mark.parametrize(
    ("rule", "mode", "denied"),
    [(".", None, True), ("/workspace", None, True), ("/", None, False), ("ab", None, False), (".", "bypass", False)],
)
async def test_which_rules_reach_into_the_workspace(rule, mode, denied):
    async def resolve(path):
        return path

    verdict = await policy(mode, deny={"writeFile": [rule]}).path_denial("writeFile", "a/b", "a/b", resolve)
    assert verdict == (Denied(rule) if denied else None)


def test_tools_and_subagents_match_exactly():
    names = policy(allow={"tool": ["deploy"], "subagent": ['[ "/a", "b" ]']})
    assert names.judge("tool", "deploy") == names.judge("subagent", '["/a","b"]') == Allowed()
    assert names.judge("tool", "deployProd") == Unknown("deployProd")
    assert names.judge("subagent", '["/a","bc"]') == Unknown('["/a","bc"]')


def test_the_environment_overrides_the_mode_and_a_bad_value_stops_start_up(tmp_path):
    mode = read_settings(tmp_path, {"THREADYARD_PERMISSIONS_MODE": "bypass"}).permissions_mode
    assert policy(mode, deny={"bash": ["rm"]}).judge("bash", "rm x") == Allowed()
    with pytest.raises(StartupError, match="non-interactive"):
        read_settings(tmp_path, {"THREADYARD_PERMISSIONS_MODE": "off"})


def test_rules_that_could_never_match_are_reported_together():
    with pytest.raises(StartupError) as raised:
        policy(deny={"bash": ["rm '", " "], "readFile": ["a/../..", "~/.ssh", "*.env"], "subagent": ["researcher"]})
    assert len(raised.value.problems) == 6


SAMPLES = 2000
SHAPES = [
    *("@; @", "@ && @", "@ | @", "@\n@", "(@)", "{ @; }", "ok $(@)", 'ok "a $(@)"', "ok `@`", "ok <(@)", "ok '@'"),
    *('ok "@"', "ok # @", "ok <<E\n@\nE\n@", "ok <<E\na $(@)\nE", "ok <<'E'\n@\nE", "ok <<-E\n\t@\n\tE", "! @"),
    *("for f in a; do @; done", "if @; then @; fi", "@ 2>&1", "@ >/dev/null", "ok <<< @", "ok $f @", "ok @"),
]
NOISE = [*" \t\n\r\\'\"`$#;&|<>(){}=-!*Eé", "\\\n", "\n\\", "$(", " no ", "\nno\n", "\nE\n", "$(no)", "`no`", ">x"]


def random_line(rng):
    line = "@"
    for _ in range(rng.randint(1, 3)):
        line = line.replace("@", rng.choice(SHAPES), 1)
    while "@" in line:
        line = line.replace("@", rng.choice(["ok", "ok a", "two a", "two a b", "no", "two b"]), 1)
    for _ in range(rng.randint(0, 3)):
        at = rng.randint(0, len(line))
        line = line[:at] + rng.choice(NOISE) + line[at:]
    return line


def test_what_is_allowed_runs_only_allowed_commands_in_real_bash_and_writes_nothing(tmp_path):
    stubs, work, record = tmp_path / "bin", tmp_path / "work", tmp_path / "record"
    stubs.mkdir()
    work.mkdir()
    for name in ("ok", "two", "no"):
        (stubs / name).write_text(f'#!/bin/sh\nprintf "%s\\0" "{name} $1" >> "$RECORD"\n')
        (stubs / name).chmod(0o755)
    (stubs / "rc").write_text('command_not_found_handle() { printf "%s\\0" "? $1" >> "$RECORD"; }\n')
    environment = {"PATH": str(stubs), "RECORD": str(record), "BASH_ENV": str(stubs / "rc")}
    rules, rng, ran = policy(allow={"bash": ["ok", "two a"]}), random.Random(4), 0

    for line in (random_line(rng) for _ in range(SAMPLES)):
        if rules.judge("bash", line) != Allowed():
            continue
        record.write_text("")
        bash = [shutil.which("bash"), "-c", "--", line]
        subprocess.run(bash, cwd=work, env=environment, input=b"", capture_output=True, timeout=PATIENCE, check=False)
        commands = record.read_text().split("\0")[:-1]
        assert all(command.startswith("ok ") or command == "two a" for command in commands), (line, commands)
        assert not list(work.iterdir()), line
        ran += len(commands)

    assert ran > SAMPLES / 16
