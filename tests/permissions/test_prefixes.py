"""A deny rule that ends in *."""

import pytest

from tests.permissions.test_policy import policy
from threadyard.permissions.policy import Allowed, Denied, Unknown


def all_but(rule):
    return policy(allow={"bash": ["*"]}, deny={"bash": [rule]})


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        *(("rm -rf*", line) for line in ("rm -rf x", "rm -rfv x", "ls; sudo /bin/rm '-rf'v x", 'rm "-rf$x" y')),
        *(("mkfs*", line) for line in ("mkfs x", "mkfs.ext4 x", "sh -c '/sbin/mkfs.ext4 x'")),
        ("rm -rf /*", "rm -rf '/*'"),
        *(("./scripts/*", line) for line in ("./scripts/deploy.sh", "scripts/deploy.sh", "./x/../scripts/a")),
        *(("/usr/bin/*", line) for line in ("/usr/bin/id", "/usr//bin/id", "//usr/./bin/id")),
    ],
)
def test_the_last_word_is_a_prefix(rule, line):
    assert all_but(rule).judge("bash", line) == Denied(rule)


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        *(("rm -rf*", line) for line in ("rm", "rm -r x", "rmdir -rf", 'rm "./$x"', "echo rm -rfv")),
        ("mkfs*", "mkdir x"),
        ("./scripts/*", "ls"),
        ("git* push", "gitk push"),
        *((rule, "rm -rf /etc") for rule in ("rm -rf *", "rm -rf /*", "rm -rf '/*'", "rm -rf /\\*")),
    ],
)
def test_nothing_else_is_denied(rule, line):
    assert all_but(rule).judge("bash", line) == Allowed()


@pytest.mark.parametrize("line", ['rm "-r$x" y', "rm $x", "rm -{rfv,i} y", "rm none* -rfv y", "rm *"])
def test_a_word_that_may_have_the_prefix_needs_approval(line):
    assert isinstance(all_but("rm -rf*").judge("bash", line), Unknown)


@pytest.mark.parametrize(
    ("key", "rule", "subject"),
    [("bash", "ls*", "lsx"), ("readFile", "/data/a*", "/data/ab"), ("memory", "route=/a*", "route=/ab")],
)
def test_a_star_is_a_prefix_in_a_deny_rule_and_in_no_allow_rule_or_grant(key, rule, subject):
    assert policy(deny={key: [rule]}).judge(key, subject) == Denied(rule)
    assert isinstance(policy(allow={key: [rule]}).judge(key, subject, [rule]), Unknown)


def test_a_tools_name_is_matched_whole():
    assert isinstance(policy(deny={"tool": ["deploy*"]}).judge("tool", "deployAll"), Unknown)


async def resolve(path):
    """/data is a link to /mnt/data, and /data/secret one to /vault."""
    return "/vault" if path == "/data/secret" else "/mnt" + path if path.startswith("/data") else path


@pytest.mark.parametrize(
    ("rule", "covered", "spared"),
    [
        ("/data/secret*", ["/mnt/data/secret.txt", "/mnt/data/secrets/a", "/vault/a"], ["/mnt/data", "/mnt/data/sec"]),
        ("/home/me/.*", ["/home/me/.ssh/key"], ["/home/me/notes", "/home/me"]),
        ("/etc/*", ["/etc/passwd"], ["/etcetera"]),
        ("/workspace/keys/*", ["keys/a"], ["keystone"]),
        ("/wo*", ["/work/a"], ["notes.txt"]),
    ],
)
async def test_a_paths_last_name_is_a_prefix_for_a_read_and_for_a_search(rule, covered, spared):
    rules = policy(deny={"readFile": [rule]})
    is_hidden = await rules.path_filter(["readFile"], resolve)

    assert [path for path in covered + spared if await rules.path_denial("readFile", path, path, resolve)] == covered
    assert [path for path in covered + spared if is_hidden(path)] == covered


def test_a_star_that_is_not_expanded_in_a_path_is_warned_of(caplog):
    literal = ["/workspace/.env*", "/data/**", "/data/*/*", "/data/secret*/", "/data/*.pem"]
    policy(deny={"readFile": [*literal, "/workspace/keys/*", "/data/a*"]})

    assert [each.split("'")[1] for each in caplog.messages] == literal
