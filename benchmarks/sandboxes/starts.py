"""From asking for a sandbox to its first command's result, beside a bare PVC, Pod and pods/exec."""

import asyncio
import random

from benchmarks.results import Comparison, Result, Samples
from benchmarks.sandboxes.app import COMMAND, App, check_output, new_app
from benchmarks.sandboxes.cluster import DEBIAN, Cluster, until
from threadyard_operator.control.kinds import PODS, PVCS

_ROUNDS = 20
# The kubelet looks at its containers once a second. Without a random pause, every start would fall in step with that.
KUBELET_PERIOD_SECONDS = 1


async def measure() -> list[Result]:
    bare = Samples("new PVC, Pod and exec")
    warm, cold = Samples("New thread to first result, warm"), Samples("New thread to first result, cold")
    waking = Samples("Sleeping thread to first result")
    chance = random.Random(0)
    async with (
        Cluster.connect() as cluster,
        cluster.namespace() as namespace,
        new_app(cluster, DEBIAN, warm=1) as pooled,
        new_app(cluster, DEBIAN) as plain,
    ):
        await plain.run_command("cold-0")
        await _put_to_sleep(plain, "cold-0")
        for n in range(1, _ROUNDS + 1):
            for samples in chance.sample([bare, cold, waking], 3):
                await asyncio.sleep(chance.uniform(0, KUBELET_PERIOD_SECONDS))
                if samples is bare:
                    await bare.time(start_bare(cluster, namespace, f"bare-{n}"))
                else:
                    await samples.time(plain.run_command(f"cold-{n if samples is cold else n - 1}"))
            # Last, since the pool's refill would compete with whatever came next.
            await warm.time(pooled.run_command(f"warm-{n}"))
            await asyncio.gather(
                remove_bare(cluster, namespace, f"bare-{n}"),
                _put_to_sleep(plain, f"cold-{n - 1}", f"cold-{n}"),
                _put_to_sleep(pooled, f"warm-{n}"),
            )
    return [Comparison(warm, bare, 0.15), Comparison(cold, bare, 1.3), Comparison(waking, bare, 1.3)]


async def _put_to_sleep(app: App, *threads: str) -> None:
    for thread in threads:
        await app.provider.release(thread)
    await app.until_at_rest()


async def start_bare(cluster: Cluster, namespace: str, name: str) -> None:
    metadata = {"name": name, "namespace": namespace}
    pvc = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    mount = {"name": "workspace", "mountPath": "/workspace"}
    pod = {
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "containers": [{"name": "bare", "image": DEBIAN, "command": ["sleep", "3600"], "volumeMounts": [mount]}],
        "volumes": [{"name": "workspace", "persistentVolumeClaim": {"claimName": name}}],
    }
    await cluster.create(PVCS, PVCS.manifest(metadata, spec=pvc))
    await cluster.watch_until(PODS, await cluster.create(PODS, PODS.manifest(metadata, spec=pod)), "Running")
    check_output(await cluster.exec(namespace, name, COMMAND))


async def remove_bare(cluster: Cluster, namespace: str, name: str) -> None:
    async def gone() -> bool:
        return await cluster.get(PODS, namespace, name) is None

    await cluster.delete(PODS, namespace, name)
    await until(f"{name} to go", gone)
