"""`*` with deny rules: which lines run, which ask and which are denied."""

import re
import time
import timeit
from pathlib import Path

import pytest

from threadyard.permissions.policy import Allowed, Denied, Policy, Unknown
from threadyard.specs.config import Permissions


def all_but(*denied):
    return Policy(Permissions.model_validate({"allow": {"bash": ["*"]}, "deny": {"bash": denied}}))


def everyday(label):
    parts = re.split(r"^## (\w+)\n", Path(__file__).with_name("everyday.txt").read_text(), flags=re.MULTILINE)
    return parts[parts.index(label) + 1].strip().split("\n\n")


USUAL = all_but("sudo", "git push", "rm -rf")
RULES = all_but("no", "two b")


def test_everyday_lines_run_unasked():
    assert [line for line in everyday("allow") if USUAL.judge("bash", line) != Allowed()] == []


def test_everyday_lines_that_could_run_a_denied_command_ask():
    assert [line for line in everyday("ask") if not isinstance(USUAL.judge("bash", line), Unknown)] == []


@pytest.mark.parametrize(
    "line",
    [
        *("[ -f x ] && no", "[ $(no) ]", "[[ -n $(no) ]]", "ok ${a:-$(no)}", 'ok "${a:+`no`}"', "ok $(( $(no) + 1 ))"),
        *(
            "a=(x $(no))",
            "case $(no) in a) ;; esac",
            "case a in $(no)) ;; esac",
            "ok <<E\n  `no`\nE",
            "ok `ok \\`no\\``",
        ),
        *("f() { no; }", "function f { no; }", "time { no; }", "two >/dev/null b", "~/bin/no", '"$d/no"', "ok ) ; no"),
        *("c=no; $c", "c='two b'; $c", "export c=b; two $c", "ok <<A <<B\nA\n$(no)\nB", "sh -c '\"$@\"' _ no"),
        # dash runs these.
        *("[[ a || no ]]", "((no))", "ok &>/dev/null no", "! [[ a && no ]]", "[[ a =~ b|no ]]"),
    ],
)
def test_a_denied_command_is_found_in_every_construct(line):
    assert isinstance(RULES.judge("bash", line), Denied)


@pytest.mark.parametrize(
    "line",
    [
        *("${a:-no}", "n?", "{no,a}", "$d/ok", "$'\\x6eo'", "two ${a:-b}", 'two "$a"', "two {b,c}", "two *.x b"),
        *("ok && c=ok; $c", "c=ok & $c", "c=ok | $c", "c=ok ok; $c", "(c=ok); $c", "$c; c=ok", "c=ok; read c; $c"),
        *("c=ok; f() { c=no; }; f; $c", "c=ok; r=read; $r c; $c", "c=oknno; IFS=k; $c", "HOME='no '; $HOME/ok"),
        *("c=ok; eval c=no; $c", "c=ok; declare -n d=c; d=no; $c", "f() c=ok; $c", "c=ok && ok || ok & $c"),
        *('env "$a"', "env A=$a ok", 'timeout "$a" 1 "$b"', 'timeout --new 1 "$a"', 'nice env -u A "$a"'),
        *('xargs -I@ @ "$a"', 'xargs two "$a"', 'nohup strace "$a"', 'watch ok "$a"', 'flock f -c "$a"'),
        *('find . -exec "$a" \\;', "find . -exec ok $a \\;", 'find . -exec ok "$a" "$b" "$c" \\;'),
        *('sh "$a" "$b"', 'sh -c -e "$a"', 'sh -s a "$b"', 'sh -o errexit -c "$a"', "sh <(ok)", 'sh "$d/stdin"'),
        *("x='-v a[$(no)]'; [ $x ]", "x=' -o -v a[$(no)]'; test a$x", "x=$(stat -c %n *); ok $((x))"),
        *("ok $'\\' ; no #'", "ok \"${a:-'$(no)'}\"", "ok ${a@P}", "ok ${ no; }", "ok $[a]", "n\\\no", ">&-no"),
        *("ok $(ok <<E\nE)\nno\nE\n)", 'ok "$\\\n(no)"', "ok <<E\nE\\\n\nno\nE", "ok ${a:-<(no)}", "coproc $a"),
    ],
)
def test_a_line_in_which_a_denied_command_could_hide_is_not_allowed(line):
    assert RULES.judge("bash", line) != Allowed()


@pytest.mark.parametrize(
    "use", ["ok $((x))", "((x))", "[[ $x -eq 1 ]]", "ok ${PATH:x}", "ok ${a[x]}", "a[x]=1", "ok ${!x}", "[ -v $x ]"]
)
@pytest.mark.parametrize(
    "setting",
    [
        *("x='a[$(no)]'", "x=$(ok)", "read x", "for x in *; do :; done", ": ${x:=$(ok)}", "y=$(ok); x=$y", "x=$1"),
        *("export x=$(ok)", "printf -v x %s a", "wc() { ok; }; x=$(wc -l)", "x=$(wc -l *)", "eval 'x=$(ok)'", "x=$_"),
    ],
)
def test_a_value_that_bash_would_evaluate_asks_unless_it_is_a_number(setting, use):
    assert isinstance(RULES.judge("bash", f"{setting}; {use}"), Unknown)
    assert RULES.judge("bash", f"x=$(ok | wc -l); {use}") == Allowed()


def test_the_manuals_examples_run_and_ask_as_it_says():
    page = (Path(__file__).parents[2] / "docs/guides/agents/permissions.md").read_text()
    rows = page.partition("| Runs | Asks | Because |\n")[2].partition("\n\n")[0].splitlines()[1:]
    assert rows
    for row in rows:
        for cell, verdict in zip(row.split(" | "), (Allowed, Unknown), strict=False):
            for line in re.findall("`(.+?)`", cell.replace("\\|", "|")):
                assert isinstance(all_but("git push").judge("bash", line), verdict), line


def test_a_large_file_can_be_written_with_a_here_document():
    assert RULES.judge("bash", "cat > a <<'E'\n" + "x = $(no) << 1\n" * 20_000 + "E") == Allowed()


@pytest.mark.parametrize(
    "unit",
    [
        *("a|", ")", "a=(", "${a", "$(", "(( ", "[[ a ", "a[", "{a,", "'", "1", "env ", "time ", "sh -c ", "a=1 && "),
        *("find -exec ", "two *x ", "<<E ", "\\\n", "$((1))", "a=$b;b=$((a));", "xargs -I a ", "+(a", "nice -n "),
    ],
)
def test_the_cost_grows_no_faster_than_the_line(unit):
    def seconds(length):
        # timeit turns the garbage collector off, whose pauses follow all that the process holds.
        line = unit * (length // len(unit))
        return timeit.timeit(lambda: RULES.judge("bash", line), timer=time.thread_time, number=1)

    # Sixteen times the text: a quadratic cost would be 256 times as much.
    assert seconds(32_000) < 64 * seconds(2_000) + 0.05
