"""Real packets, between the test cluster's own Pods only. What lies beyond them is judged by reading the policy."""

import pytest

from tests.cluster.controller.release import SYSTEM
from tests.cluster.images import BUSYBOX_IMAGE
from tests.cluster.waiting import eventually
from tests.operator.network.test_policies import admits

SERVE = "echo hello > /tmp/index.html && httpd -p 8080 -h /tmp"


@pytest.fixture
async def peer(cluster, namespace):
    """The address of an unconfined Pod that serves on port 8080."""
    container = {"name": "peer", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", f"{SERVE} -f"]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
    await cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "peer"}, "spec": spec}, namespace)
    return (await cluster.ready("Pod", "peer", namespace))["status"]["podIP"]


def fetch(address):
    return f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | timeout 2 nc -w 1 {address} 8080 | grep -q hello"


async def succeeds(sandbox, script):
    return (await sandbox.sh(script, check=False)).returncode == 0


async def test_an_allowlist_opens_its_range_at_once_and_allow_mode_leaves_the_cluster_closed(cluster, app, peer):
    sandbox = await app.sandbox()
    await eventually(lambda: succeeds(sandbox, fetch(peer)), lambda reached: not reached)
    await app.change(sandbox={"network": {"allowlist": [peer]}})
    await eventually(lambda: succeeds(sandbox, fetch(peer)))

    await app.change(sandbox={"network": {"mode": "allow", "allowlist": None, "denylist": ["198.51.100.0/25"]}})
    await eventually(lambda: succeeds(sandbox, fetch(peer)), lambda reached: not reached)
    policy = await cluster.get("NetworkPolicy", (await sandbox.phase("Running"))["podName"], app.sandbox_ns)
    asked = ["198.51.100.200", "2001:db8::1", "198.51.100.1", "169.254.169.254", "fd00:ec2::254", "fe80::1", peer]
    assert [address for address in asked if admits(policy["spec"]["egress"], address)] == asked[:2]


async def test_dns_can_be_turned_off(app):
    sandbox, lookup = await app.sandbox(), "timeout 2 nslookup -type=a kubernetes.default.svc.cluster.local"
    await eventually(lambda: succeeds(sandbox, lookup))
    await app.change(sandbox={"network": {"dns": False}})
    await eventually(lambda: succeeds(sandbox, lookup), lambda resolved: not resolved)


async def test_nothing_reaches_a_sandbox(cluster, namespace, app, peer):
    sandbox = await app.sandbox()
    await sandbox.sh(f"{SERVE} >/dev/null 2>&1")
    address = (await cluster.get("Pod", (await sandbox.phase("Running"))["podName"], app.sandbox_ns))["status"]["podIP"]
    assert await succeeds(sandbox, fetch("127.0.0.1"))
    await cluster.exec("peer", namespace, "sh", "-c", fetch(peer))
    assert (await cluster.exec("peer", namespace, "sh", "-c", fetch(address), check=False)).returncode == 1


async def check_again(cluster):
    await cluster.patch("ConfigMap", "threadyard-canary", SYSTEM, {"data": {"checkedAt": None}})


@pytest.mark.alone
async def test_a_canary_that_cannot_run_says_so_and_the_last_verdict_stands(cluster, app):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": {"hard": {"pods": "0"}}}
    await cluster.apply(quota, SYSTEM)
    try:
        await check_again(cluster)
        assert "exceeded quota" in (await app.because("EnforcedEarlier", "NetworkPolicyEnforced"))["message"]
        await (await app.sandbox()).phase("Running")
    finally:
        await cluster.delete("ResourceQuota", "full", SYSTEM)
        await check_again(cluster)
    await app.because("Enforced", "NetworkPolicyEnforced")


@pytest.mark.native
async def test_sandboxes_are_held_back_while_the_cluster_does_not_enforce_policies(cluster, app, operator):
    running = await app.sandbox("running")
    before = await running.phase("Running")
    try:
        async with cluster.policies_unenforced():
            await check_again(cluster)
            await app.because("NetworkPolicyUnchecked")
            new = await app.sandbox("new")
            await new.because("NetworkPolicyUnchecked")
            assert await running.phase("Running") == before, "one failure stopped a sandbox"

            await check_again(cluster)
            assert (await app.because("NetworkPolicyNotEnforced", "NetworkPolicyEnforced"))["status"] == "False"
            await app.event("NetworkPolicyNotEnforced")
            for sandbox in (running, new):
                assert "requireEnforcement" in (await sandbox.because("NetworkPolicyNotEnforced"))["message"]
            await eventually(lambda: cluster.list("Pod", app.sandbox_ns), lambda pods: pods == [])
            assert await operator.metric("threadyard_network_policy_enforced") == 0

            async with operator.configured("network.requireEnforcement=false"):
                await new.phase("Running")
                await app.because("NetworkPolicyNotEnforced", "NetworkPolicyEnforced")
    finally:
        await check_again(cluster)
        await app.because("Enforced", "NetworkPolicyEnforced")
    await running.phase("Running")
