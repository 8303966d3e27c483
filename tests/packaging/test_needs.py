"""What `make demo` and `make test` say, before any slow work, on a machine that lacks programs."""

import shutil

import pytest

from tests.packaging.checkout import Checkout, write_program

CLUSTER = ("docker", "kind", "kubectl", "helm")
TESTS = ("git", "curl", "jq", "perl", "node", "npm", "chromium", "busybox", "pgbouncer", "promtool", "micromamba")
UNAME = "case $1 in -s) echo {0};; -m) echo {1};; *) echo {0} {1};; esac"


@pytest.fixture
def machine(tmp_path):
    """Has everything. Its user is not root, and the slow work only leaves a mark."""
    machine = Checkout(tmp_path)
    machine.stand_in("python3", "unshare", *CLUSTER, *TESTS)
    machine.stand_in("uname", script=UNAME.format("Linux", "x86_64"))
    machine.stand_in("id", script="echo 1000")
    (machine.root / "examples/coder").mkdir(parents=True)
    for slow in (".ci/venv.sh", "kind/test", "examples/coder/demo.sh"):
        write_program(machine.root / slow, 'echo "$0" "$@"')
    # The scripts add the administrator's folders to PATH, where some systems keep every program.
    settings = machine.root / "kind/settings.sh"
    settings.write_text(settings.read_text().replace(":/usr/sbin:/sbin", ""))
    return machine


@pytest.fixture
def debian(machine):
    """Its user is root. Installing a package makes the program."""
    machine.stand_in("id", script="echo 0")
    machine.stand_in("dpkg-query")
    install = f"""for package; do case $package in
        nodejs) program=node;; busybox-static) program=busybox;; chromium | npm) program=$package;; *) continue;;
    esac; {shutil.which("cp")} '{machine.programs}/git' '{machine.programs}'/$program; done"""
    machine.stand_in("apt-get", script=install)
    machine.remove(*CLUSTER, "node", "npm", "chromium", "busybox", "promtool")
    return machine


def named(done):
    return [line.split()[1].rstrip(",") for line in done.stderr.splitlines() if line.startswith("  - ")]


@pytest.mark.parametrize(("target", "packages"), [("demo", "demo"), ("test", "dev")])
def test_a_machine_that_has_everything_is_told_nothing(machine, target, packages):
    done = machine.run("make", target)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f".ci/venv.sh {packages}\n")


def test_make_test_names_each_missing_thing_once_and_does_no_slow_work(machine):
    machine.remove("python3", "kind", "kubectl", "helm", *TESTS)
    done = machine.run("make", "test")
    assert (done.returncode, done.stdout) == (2, "")
    for_tests = "Git micromamba curl jq Perl Node.js npm Chromium BusyBox PgBouncer promtool"
    assert " ".join(named(done)) == f"Python {for_tests} kind kubectl Helm"


def test_the_demo_asks_for_nothing_that_only_the_tests_use(machine):
    machine.remove(*TESTS)
    done = machine.run("make", "demo")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("target", ["demo", "test"])
def test_a_mac_with_no_docker_is_told_all_that_a_cluster_needs_and_goes_on(machine, target):
    machine.stand_in("uname", script=UNAME.format("Darwin", "arm64"))
    machine.remove(*CLUSTER, "busybox")
    done = machine.run("make", target)
    assert (done.returncode, named(done)) == (0, ["A", "kind", "kubectl", "Helm"])
    assert "A running Docker engine, since there is no kubelet build for Darwin arm64" in done.stderr


def test_in_ci_a_missing_cluster_program_stops_the_tests_at_once(machine):
    machine.remove("helm")
    done = machine.run("make", "test", CI="true")
    assert (done.returncode, done.stdout, named(done)) == (2, "", ["Helm"])


@pytest.mark.parametrize("variables", [{}, {"THREADYARD_TEST_CONTEXT": "mine"}])
def test_starting_the_cluster_names_all_that_it_lacks(machine, variables):
    machine.remove("kubectl", "helm")
    done = machine.run("kind/up", **variables)
    assert (done.returncode, named(done)) == (69, ["kubectl", "Helm"])


def test_the_browser_may_be_given_by_its_path(machine):
    machine.remove("chromium")
    assert machine.run("make", "test", CHROMIUM=str(machine.programs / "git")).returncode == 0
    assert "not at CHROMIUM=/nowhere" in machine.run("make", "test", CHROMIUM="/nowhere").stderr


def test_micromamba_is_not_asked_for_once_its_work_is_done(machine):
    machine.remove("micromamba")
    for name in ("lint", "python-3.12", "postgres"):
        (machine.root / ".tools" / name).mkdir(parents=True)
        (machine.root / ".tools" / name / "packages").touch()
    assert machine.run("make", "test").returncode == 0


def test_root_on_debian_gets_what_debian_has(debian):
    done = debian.run("make", "test")
    assert (done.returncode, done.stderr) == (0, "==> Installing busybox-static chromium nodejs npm\n")


def test_root_on_debian_hears_of_the_rest_before_anything_is_installed(debian):
    debian.remove("micromamba")
    done = debian.run("make", "test")
    assert (done.returncode, named(done)) == (2, ["micromamba"])
    assert "Installing" not in done.stderr


def test_what_apt_cannot_install_is_named(debian):
    debian.stand_in("apt-get", script="exit 100")
    done = debian.run("make", "test")
    assert (done.returncode, named(done)) == (2, ["Node.js", "npm", "Chromium", "BusyBox"])
