import pytest

from tests.cluster.apps import from_now
from tests.cluster.client import FAULT, run
from tests.cluster.controller.release import SYSTEM
from tests.cluster.waiting import eventually


@pytest.mark.native
async def test_a_deletion_missed_across_an_api_server_restart_is_found(cluster, app):
    sandbox = await app.sandbox()
    name = (await sandbox.phase("Running"))["podName"]
    before = await cluster.get("NetworkPolicy", name, app.sandbox_ns)
    await cluster.restart_api_server(f"/registry/networkpolicies/{app.sandbox_ns}/{name}")
    await eventually(
        lambda: cluster.get("NetworkPolicy", name, app.sandbox_ns),
        lambda policy: policy and policy["metadata"]["uid"] != before["metadata"]["uid"],
    )
    await (await app.sandbox("after")).phase("Running")


@pytest.mark.native
@pytest.mark.slow
async def test_watches_that_go_quiet_are_replaced(app, operator):
    leader = await operator.leader()
    await run(FAULT, "silence", leader["status"]["podIP"])
    try:
        await (await app.sandbox()).phase("Running")
    finally:
        await run(FAULT, "unsilence")
    assert (await operator.leader())["status"]["containerStatuses"] == leader["status"]["containerStatuses"]


@pytest.mark.native
@pytest.mark.slow
async def test_of_two_replicas_one_is_active_and_a_frozen_leader_is_replaced_and_then_exits(cluster, app, operator):
    first = await operator.leader()
    await operator.scale(2)
    try:
        await cluster.kubectl("rollout", "status", "deployment/threadyard", "--namespace", SYSTEM)
        (second,) = (pod for pod in await operator.pods() if pod["metadata"]["uid"] != first["metadata"]["uid"])
        sandbox = await app.sandbox()
        await sandbox.phase("Running")
        assert await operator.metric("threadyard_operator_reconciles_total", first) > 0
        assert await operator.metric("threadyard_operator_reconciles_total", second) == 0

        await operator.signal(first, "SIGSTOP")
        try:
            await sandbox.change(activeUntil=from_now(0))
            await sandbox.phase("Suspended")
        finally:
            await operator.signal(first, "SIGCONT")
        restarts = first["status"]["containerStatuses"][0]["restartCount"]
        await eventually(
            lambda: cluster.get("Pod", first["metadata"]["name"], SYSTEM),
            lambda pod: (
                "running" not in (it := pod["status"]["containerStatuses"][0])["state"] or it["restartCount"] > restarts
            ),
        )
        assert (await operator.leader())["metadata"]["uid"] == second["metadata"]["uid"]
    finally:
        await operator.scale(1)


async def test_a_stopped_operator_has_let_go_of_the_lease_and_holds_up_no_namespace(cluster, app, operator):
    await (await app.sandbox()).phase("Running")
    async with operator.stopped():
        assert "holderIdentity" not in (await cluster.get("Lease", "threadyard", SYSTEM))["spec"]
        for name in (app.sandbox_ns, app.namespace):
            await cluster.delete("Namespace", name)
        for name in (app.sandbox_ns, app.namespace):
            await eventually(lambda name=name: cluster.get("Namespace", name), lambda item: item is None)
