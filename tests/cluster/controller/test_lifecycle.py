import asyncio

import pytest

from tests.cluster.apps import condition, from_now
from tests.cluster.history import recording, version
from tests.cluster.waiting import eventually


async def test_a_sandbox_sleeps_at_active_until_and_wakes_on_the_same_volume(cluster, app, operator):
    wakes = await operator.metric("threadyard_sandbox_claims_total", start="wake")
    async with (
        recording(cluster, "Pod", app.sandbox_ns) as pods,
        recording(cluster, "NetworkPolicy", app.sandbox_ns) as policies,
    ):
        sandbox = await app.sandbox()
        await sandbox.sh("echo kept > note")
        deadline = from_now(2)
        await sandbox.change(activeUntil=deadline)
        asleep = await sandbox.phase("Suspended")
        name = asleep["claimName"]
        await sandbox.until_parts(name, {"PersistentVolumeClaim"})
        await eventually(lambda: (pods[-1][0], policies[-1][0]) == ("DELETED", "DELETED"))
    assert asleep["suspendedAt"] >= deadline
    assert "podName" not in asleep
    assert version(policies.versions(name)[0]) < version(pods.versions(name)[0]), "a Pod came before its policy"
    assert version(policies.versions(name)[-1]) > version(pods.versions(name)[-1]), "a Pod outlived its policy"
    assert await operator.metric("threadyard_sandboxes", sandbox_namespace=app.sandbox_ns, phase="Suspended") == 1

    assert (await sandbox.wake())["claimName"] == name
    assert (await sandbox.sh("cat note")).stdout == "kept\n"
    assert await operator.metric("threadyard_sandbox_claims_total", start="wake") == wakes + 1


async def test_a_wake_never_loses_to_a_sleep_that_is_half_way(app):
    sandbox = await app.sandbox()
    await sandbox.sh("echo kept > note")
    for head_start in (0, 0.003, 0.01, 0.03):
        await sandbox.change(activeUntil=from_now(-1))
        await asyncio.sleep(head_start)
        await sandbox.wake()
        assert (await sandbox.sh("cat note")).stdout == "kept\n"


async def evict(cluster, pod, namespace):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    await cluster.request("POST", await cluster.path("Pod", f"{pod}/eviction", namespace), eviction)


async def fail(cluster, pod, namespace):
    await cluster.patch("Pod", pod, namespace, {"spec": {"activeDeadlineSeconds": 1}})


async def force_delete(cluster, pod, namespace):
    await cluster.delete("Pod", pod, namespace, gracePeriodSeconds=0)


@pytest.mark.parametrize("fault", [evict, fail, force_delete])
async def test_a_lost_pod_comes_back_on_its_volume_and_ready_is_false_meanwhile(cluster, app, fault):
    sandbox = await app.sandbox()
    await sandbox.sh("echo kept > note")
    before = await sandbox.phase("Running")
    async with recording(cluster, "SandboxThread", app.sandbox_ns) as history:
        await fault(cluster, before["podName"], app.sandbox_ns)
        await eventually(lambda: history[-1][1]["status"]["containerId"] != before["containerId"])
    readiness = [condition(item)["status"] for item in history.versions(sandbox.name)]
    assert readiness == ["True", *["False"] * (len(readiness) - 2), "True"]
    assert "False" in readiness
    assert (await sandbox.sh("cat note")).stdout == "kept\n"


async def test_a_new_template_waits_for_the_next_wake_and_a_new_network_does_not(cluster, app):
    sandbox = await app.sandbox()
    before = await sandbox.phase("Running")
    network = {"allowlist": ["198.51.100.0/24"], "dns": False}
    await app.change(sandbox={"env": [{"name": "GREETING", "value": "$(HOME) $$ 'é'"}], "network": network})
    await eventually(
        lambda: cluster.get("NetworkPolicy", before["podName"], app.sandbox_ns),
        lambda policy: policy["spec"]["egress"] == [{"to": [{"ipBlock": {"cidr": "198.51.100.0/24"}}]}],
    )
    assert (await sandbox.sh('echo "$GREETING"')).stdout == "\n"
    assert (await sandbox.phase("Running"))["containerId"] == before["containerId"]
    await sandbox.sleep()
    await sandbox.wake()
    assert (await sandbox.sh('echo "$GREETING"')).stdout == "$(HOME) $$ 'é'\n"


async def test_a_volume_deleted_by_hand_is_reported_and_never_replaced_by_an_empty_one(cluster, app):
    sandbox = await app.sandbox()
    name = (await sandbox.phase("Running"))["claimName"]
    await cluster.delete("PersistentVolumeClaim", name, app.sandbox_ns)
    await sandbox.until_parts(name)
    assert name in (await sandbox.because("WorkspaceLost"))["message"]
    await sandbox.phase("Failed")
    await sandbox.event("WorkspaceLost")
    assert await cluster.list("PersistentVolumeClaim", app.sandbox_ns) == []


async def test_a_sandboxs_parts_are_put_right_after_edits_by_hand(cluster, app):
    sandbox = await app.sandbox()
    name = (await sandbox.phase("Running"))["podName"]

    async def policy():
        return (await cluster.get("NetworkPolicy", name, app.sandbox_ns) or {})["spec"]

    wanted = await policy()
    for edit in ({"egress": [{}]}, {"ingress": [{}]}, {"podSelector": {"matchLabels": {"other": "pod"}}}):
        await cluster.patch("NetworkPolicy", name, app.sandbox_ns, {"spec": edit})
        await eventually(policy, lambda spec: spec == wanted, timeout=30)
    await cluster.delete("NetworkPolicy", name, app.sandbox_ns)
    await eventually(policy, lambda spec: spec == wanted, timeout=30)
    await cluster.patch("Pod", name, app.sandbox_ns, {"metadata": {"labels": {"threadyard.dev/set": None}}})
    await eventually(lambda: cluster.list("Pod", app.sandbox_ns, labels=f"threadyard.dev/set={name}"), timeout=30)


async def test_a_pod_stops_when_its_policy_is_taken_from_the_operator(cluster, app):
    sandbox = await app.sandbox()
    name = (await sandbox.phase("Running"))["podName"]
    taken = {"metadata": {"labels": {"app.kubernetes.io/managed-by": None}}, "spec": {"egress": [{}]}}
    await cluster.patch("NetworkPolicy", name, app.sandbox_ns, taken)
    await sandbox.phase("Failed")
    await sandbox.until_parts(name, {"PersistentVolumeClaim", "NetworkPolicy"})


async def test_a_change_that_no_sandbox_depends_on_reconciles_none(cluster, app, operator):
    async def reconciles():
        name = "threadyard_operator_reconciles_total"
        return [await operator.metric(name, leader, controller=each) for each in ("thread", "orphan")]

    async def settled():
        return counts if (counts := await reconciles()) == await reconciles() else None

    leader = await operator.leader()
    sleepers = await asyncio.gather(*(app.sandbox(f"asleep-{n}", activeUntil=from_now(-1)) for n in range(40)))
    await asyncio.gather(*(sandbox.phase("Suspended") for sandbox in sleepers))
    before = await eventually(settled)

    note = {"metadata": {"annotations": {"test.threadyard.dev/note": app.namespace}}}
    await cluster.patch("Namespace", app.sandbox_ns, None, note)
    await cluster.patch("CustomResourceDefinition", "sandboxthreads.threadyard.dev", None, note)
    for change in ({"replicas": 1}, {"replicas": 0}, {"sandbox": {"idleTimeout": "1h", "image": "localhost/other"}}):
        await app.change(**change)
        await app.because("Prepared", "SandboxesReady")
    # Other tests' namespaces may still be on their way out.
    assert sum(await eventually(settled)) - sum(before) < len(sleepers)

    await app.change(sandbox={"retention": "1s"})
    await asyncio.gather(*(sandbox.phase("Expired") for sandbox in sleepers))
