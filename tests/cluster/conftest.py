"""Fixtures for tests against the test cluster. Run them with `kind/run pytest tests/cluster`."""

import os
import secrets

import pytest

from tests.cluster.apps import cluster_model, make_app, model_env, model_namespace  # noqa: F401
from tests.cluster.client import Cluster
from tests.cluster.waiting import eventually

# Only kind/run sets this, so that no test can reach whichever cluster happens to be current.
KUBECONFIG = os.environ.get("THREADYARD_TEST_KUBECONFIG")
collect_ignore_glob = [] if KUBECONFIG else ["*"]

# On BusyBox the rest try the way to a Pod, and on the local provider they try Debian's programs.
ON_DEBIAN = (
    "test_a_command_gives_its_output_and_exit_code",
    "test_a_timeout_ends_the_whole_group_and_keeps_the_output",
    "test_any_name_can_be_written_read_and_listed",
    "test_a_port_carries_any_bytes_both_ways_until_either_side_closes",
)
# These try ShellSandbox's scripts, which a Pod runs unchanged. The Docker provider's tests run them on BusyBox.
NOT_ON_BUSYBOX = (
    "test_some_lines_of_a_file_are_read",
    "test_a_byte_order_mark_is_no_part_of_the_first_line",
    "test_a_download_is_of_the_file_that_was_opened",
    "test_an_archive_that_would_lack_a_file_fails",
    "test_removing_takes_a_link_and_not_what_it_leads_to",
    "test_writing_replaces_the_content_and_keeps_mode_and_links",
    "test_any_name_can_be_written_read_and_listed",
    "test_resolve_follows_every_link_whether_or_not_the_path_exists",
)


def in_conformance_sample(item):
    return item.originalname in ON_DEBIAN if "[debian]" in item.name else item.originalname not in NOT_ON_BUSYBOX


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # The longest test goes first, or one worker would be left with it at the end.
    items.sort(key=lambda item: item.path.name != "test_new_user.py")
    for item in items:
        # These stop the API server or the operator, or read its counters.
        if item.get_closest_marker("native") or "operator" in item.fixturenames:
            item.add_marker("alone")
        if item.path.name == "test_conformance.py" and not in_conformance_sample(item):
            item.add_marker("slow")
    lane = os.environ.get("THREADYARD_TEST_LANE")
    faults = [item for item in items if item.get_closest_marker("native")]
    if lane == "native" or not faults:
        return
    items[:] = [item for item in items if item not in faults]
    config.hook.pytest_deselected(items=faults)
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        for item in faults:
            terminal.write_line(f"NOT RUN on the {lane} lane, needs the native node: {item.nodeid}")


@pytest.fixture
async def cluster():
    """The cluster, as its administrator."""
    if not KUBECONFIG:
        pytest.fail("This test needs the test cluster. Run `make up`, then `kind/run pytest ...`.", pytrace=False)
    async with Cluster.connect(KUBECONFIG) as connected:
        yield connected


@pytest.fixture
async def namespace(cluster):
    """The name of a new namespace that is ready for Pods. Its deletion is not waited for."""
    name = f"test-{secrets.token_hex(4)}"
    await cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    await eventually(lambda: cluster.get("ServiceAccount", "default", name))
    yield name
    await cluster.delete("Namespace", name)
