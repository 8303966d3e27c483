from tests.cluster.apps import from_now
from tests.cluster.history import recording, version
from tests.cluster.images import SANDBOX_IMAGE
from tests.cluster.waiting import eventually

PVC = "PersistentVolumeClaim"
WARM = "threadyard.dev/warm"


def is_warm(claim):
    return WARM in claim["metadata"]["labels"]


async def full_pool(app, size):
    """Waits for that many warm sets, all running, and returns their Pods by name."""

    async def pods():
        names = [claim["metadata"]["name"] for claim in await app.cluster.list(PVC, app.sandbox_ns, labels=WARM)]
        found = {name: await app.cluster.get("Pod", name, app.sandbox_ns) for name in names}
        assert all(pod and pod["status"]["phase"] == "Running" for pod in found.values())
        assert not any("deletionTimestamp" in pod["metadata"] for pod in found.values())
        return found

    return await eventually(pods, lambda found: len(found) == size, what=f"a pool of {size}")


async def test_a_new_thread_gets_a_running_pod_which_never_returns_to_the_pool(cluster, app, operator):
    claims = await operator.metric("threadyard_sandbox_claims_total", start="warm")
    async with recording(cluster, PVC, app.sandbox_ns) as history, recording(cluster, "Pod", app.sandbox_ns) as pods:
        await app.change(sandbox={"warm": 2})
        before = await full_pool(app, 2)
        for name, pod in before.items():
            policy = await cluster.get("NetworkPolicy", name, app.sandbox_ns)
            assert policy["spec"]["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
            assert version(policy) < version(pods.versions(name)[0])
            assert "cluster-autoscaler.kubernetes.io/safe-to-evict" not in pod["metadata"]["annotations"]

        sandbox = await app.sandbox()
        status = await sandbox.phase("Running")
        name = status["podName"]
        assert status["containerId"] == before[name]["status"]["containerStatuses"][0]["containerID"]
        (pod,) = await eventually(lambda: cluster.list("Pod", app.sandbox_ns, labels="threadyard.dev/thread=one"))
        assert pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
        await sandbox.delete()
        await sandbox.until_parts(name, {PVC})
        assert name not in await full_pool(app, 2)
    assert history.most_at_once(is_warm) == 2
    assert await operator.metric("threadyard_sandbox_claims_total", start="warm") == claims + 1
    assert await operator.metric("threadyard_warm_sandboxes", sandbox_namespace=app.sandbox_ns, state="ready") == 2


async def test_the_pool_follows_the_template_the_network_and_its_size(cluster, make_app):
    app = await make_app(replicas=0, sandbox={"warm": 2})
    first = await full_pool(app, 2)
    await app.change(sandbox={"network": {"dns": False}})
    for name in first:
        await eventually(
            lambda name=name: cluster.get("NetworkPolicy", name, app.sandbox_ns), lambda it: "egress" not in it["spec"]
        )
    assert (await full_pool(app, 2)).keys() == first.keys()

    async with recording(cluster, PVC, app.sandbox_ns) as history:
        await app.change(sandbox={"image": SANDBOX_IMAGE})
        await (await app.sandbox()).sh("test -e /etc/debian_version")
        second = await eventually(lambda: full_pool(app, 2), lambda pods: not pods.keys() & first.keys())
    assert {pod["spec"]["containers"][0]["image"] for pod in second.values()} == {SANDBOX_IMAGE}
    assert history.most_at_once(is_warm) == 2

    await app.change(sandbox={"warm": 0})
    for kind, count in ((PVC, 1), ("Pod", 1), ("NetworkPolicy", 2)):
        await eventually(
            lambda kind=kind: cluster.list(kind, app.sandbox_ns), lambda items, count=count: len(items) == count
        )


async def test_the_pool_gives_way_to_a_thread_that_needs_its_quota(make_app):
    app = await make_app(replicas=0, sandbox={"warm": 2, "quota": {"sandboxes": 2}})
    sleeper = await app.sandbox("sleeper")
    await sleeper.phase("Running")
    await sleeper.sleep()
    await full_pool(app, 2)
    await sleeper.wake()
    await (await app.sandbox("second")).phase("Running")
    await app.because("QuotaExceeded", "WarmPoolHealthy")

    third = await app.sandbox("third")
    assert "exceeded quota" in (await third.because("QuotaExceeded"))["message"]
    await third.phase("Pending")
    await third.event("QuotaExceeded")
    await sleeper.change(activeUntil=from_now(0))
    await third.phase("Running")
