"""Sandboxes that start while the model is still at work."""

import asyncio
import secrets
from contextlib import asynccontextmanager

from tests.cluster.controller.test_pool import full_pool
from tests.cluster.waiting import eventually
from threadyard.testing import Script

# The process ids of the shells that an exec started, which have no arguments.
SHELLS = 'for p in /proc/[0-9]*; do [ "$(tr -d "\\0" <$p/cmdline)" != sh ] || echo ${p#/proc/}; done 2>/dev/null'


@asynccontextmanager
async def held_call(model, client, thread_id, command, *, after_chunks=0):
    """A turn of one command, whose model is held for the block."""
    name = secrets.token_hex(8)
    script = Script().user(name).hold(name, after_chunks=after_chunks).call("runBash", command=command)
    await model.add(script.reply("Done."))
    turn = asyncio.create_task(client.turn(thread_id, name))
    (await model.http.get(f"/holds/{name}")).raise_for_status()
    yield turn
    (await model.http.post(f"/holds/{name}/release")).raise_for_status()
    await turn


async def test_a_sandbox_is_claimed_with_its_open_shell_and_woken_ahead_unless_the_quota_is_full(
    cluster, make_app, model_env, cluster_model
):
    app = await make_app(env=model_env, sandbox={"warm": 1, "quota": {"sandboxes": 1}})
    async with app.client() as client:
        await full_pool(app, 1)
        [pod] = [each["metadata"]["name"] for each in await cluster.list("Pod", app.sandbox_ns)]

        async def shells():
            return (await cluster.exec(pod, app.sandbox_ns, "sh", "-c", SHELLS)).stdout.split()

        [waiting] = await eventually(shells, bool)
        async with held_call(cluster_model, client, "t", "echo kept > note", after_chunks=1) as turn:
            sandbox = await eventually(lambda: app.sandbox_of("t"))
            assert (await sandbox.phase("Running"))["podName"] == pod
            await sandbox.sh("until test -s /run/threadyard/token; do sleep 0.1; done")
            # Had another shell been opened for the thread, this one would be closed.
            await eventually(shells, lambda found: found == [waiting])
        assert turn.result().result["status"] == "success"

        await app.change(sandbox={"warm": 0})
        await sandbox.sleep()
        async with held_call(cluster_model, client, "t", "cat note") as turn:
            await sandbox.phase("Running")
        assert turn.result().result["output"]["stdout"] == "kept\n"

        await sandbox.sleep()
        await cluster_model.bash(client, "other", "true")
        other, before = await app.sandbox_of("other"), (await sandbox.get())["metadata"]["generation"]
        async with held_call(cluster_model, client, "t", "cat note") as turn:
            # One write to wake it, and one to leave the line.
            await eventually(sandbox.get, lambda found: found["metadata"]["generation"] >= before + 2)
            await sandbox.phase("Suspended")
            assert (await other.get())["status"]["phase"] == "Running"
        assert turn.result().result["output"]["stdout"] == "kept\n"
        await other.phase("Suspended")
