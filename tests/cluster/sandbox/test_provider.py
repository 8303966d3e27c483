"""The Kubernetes provider against the operator, while the cluster changes under it."""

import asyncio
import io
import re
import secrets
import zipfile
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.apps import Sandbox, from_now, shared_app
from tests.cluster.client import ApiError
from tests.cluster.controller.test_lifecycle import evict
from tests.cluster.controller.test_pool import full_pool
from tests.cluster.history import recording
from tests.cluster.images import SANDBOX_IMAGE
from tests.cluster.sandbox.providers import Relay, provider_factory
from tests.cluster.waiting import eventually
from threadyard.sandbox.protocol import CommandResult, OutcomeUnknown, SandboxUnavailable, WorkspaceGone
from threadyard.testing.conformance import PATIENCE, run, until, wait_for

BUSY_UNTIL = "threadyard.dev/busy-until"
# It keeps all that it reads, waiting for a newline.
HOG = "tail /dev/zero"
HELD = f"echo >>runs; {wait_for('[ -e go ]')}; echo done"


@pytest.fixture(scope="module")
def shared():
    with shared_app(replicas=0) as attach:
        yield attach


@pytest.fixture
def app(shared, cluster):
    return shared(cluster)


@pytest.fixture
async def make_provider(app):
    made = []

    async def make(app=app, host=None, **timeouts):
        made.append((await provider_factory(app, host))(**timeouts))
        return made[-1]

    yield make
    for provider in made:
        await provider.aclose()


@pytest.fixture
async def provider(make_provider):
    return await make_provider()


@pytest.fixture
async def thread(app, provider):
    thread = Sandbox(app.cluster, f"thread-{secrets.token_hex(4)}", app.sandbox_ns)
    yield thread
    await provider.destroy(thread.name)


async def once(provider, thread, command):
    async with provider.open(thread.name, "Ticket/42") as sandbox:
        return (await run(sandbox, command)).stdout


async def delete_pod(thread):
    name = (await thread.phase("Running"))["podName"]
    uid = (await thread.cluster.get("Pod", name, thread.namespace))["metadata"]["uid"]
    await thread.cluster.delete("Pod", name, thread.namespace)
    await eventually(
        lambda: thread.cluster.get("Pod", name, thread.namespace), lambda pod: not pod or pod["metadata"]["uid"] != uid
    )


async def test_an_awake_sandbox_is_used_with_no_call_to_the_api(provider, thread, monkeypatch):
    async with provider.open(thread.name, "Ticket/42") as sandbox:
        status = await thread.phase("Running")
        assert (sandbox.instance_id, sandbox.workspace_id) == (status["containerId"], status["claimName"])
    calls = []
    # Or a slow machine would mark the sandbox as busy.
    monkeypatch.setattr("threadyard.sandbox.kubernetes.busy._DELAY_SECONDS", 3600)
    for client in (provider._api._client, provider._pods._client):
        monkeypatch.setattr(client, "call_api", lambda *arguments, **_: calls.append(arguments))
    assert [await once(provider, thread, "echo hi") for _ in range(20)] == ["hi\n"] * 20
    assert calls == []
    monkeypatch.undo()


async def test_a_running_command_keeps_the_pod_awake_and_then_it_sleeps_and_wakes(make_provider, thread):
    provider = await make_provider(idle_timeout="1s")
    assert await once(provider, thread, "sleep 6; echo kept | tee file") == "kept\n"
    await thread.phase("Suspended", timeout=30)
    assert provider._awake == {}
    assert await once(provider, thread, "cat file") == "kept\n"


async def test_active_until_is_never_moved_back(provider, thread):
    await thread.create(activeUntil=(later := from_now(7200)))
    await once(provider, thread, "true")
    assert (await thread.get())["spec"]["activeUntil"] == later


async def test_a_pod_deleted_between_two_commands_fails_neither(provider, thread):
    async with provider.open(thread.name, "Ticket/42") as sandbox:
        await run(sandbox, "echo kept >file")
        await delete_pod(thread)
        assert (await run(sandbox, "cat file")).stdout == "kept\n"
        assert sandbox.instance_id == (await thread.phase("Running"))["containerId"]
    await delete_pod(thread)
    async with provider.open(thread.name, "Ticket/42") as sandbox:
        assert sandbox.instance_id == (await thread.phase("Running"))["containerId"]
        assert (await run(sandbox, "cat file")).stdout == "kept\n"


async def evict_pod(thread):
    """Gets past the disruption budget as a drain does once a dead runtime's mark has lapsed."""
    pod = (await thread.phase("Running"))["podName"]
    await eventually(lambda: may_evict(thread, pod), lambda may: not may)
    await thread.cluster.patch("SandboxThread", thread.name, thread.namespace, {"metadata": {"annotations": None}})
    await eventually(lambda: may_evict(thread, pod))
    await evict(thread.cluster, pod, thread.namespace)


async def end_first_process(thread):
    await thread.sh("kill 1", check=False)


@pytest.mark.parametrize(
    ("fault", "reason", "cause"),
    [
        (delete_pod, "PodDeleted", "Pod was deleted"),
        (evict_pod, "Evicted", "evicted .as when its node is drained"),
        (end_first_process, "ContainerExited", "first process ended, with exit code 143"),
    ],
    ids=["deleted", "evicted", "restarted"],
)
async def test_losing_the_container_in_mid_command_is_an_unknown_outcome(provider, thread, fault, reason, cause):
    async with provider.open(thread.name, "Ticket/42") as sandbox:
        first = sandbox.instance_id
        running = asyncio.create_task(sandbox.run("key", HELD, PATIENCE))
        await until(sandbox, "[ -e runs ]")
        await fault(thread)
        with pytest.raises(OutcomeUnknown, match=f"restarted.*{cause}"):
            await running
        assert re.search(cause, (await thread.event(reason))["message"])
        assert first != sandbox.instance_id == (await thread.phase("Running"))["containerId"]
        with pytest.raises(OutcomeUnknown):
            await sandbox.attach("key")
        assert await sandbox.read("runs", 10) == b"\n"


async def test_a_status_that_names_an_earlier_container_is_not_believed(provider, make_provider, thread):
    async with provider.open(thread.name, "Ticket/42") as sandbox:
        assert (await run(sandbox, "rm -rf /tmp/* /tmp/.[a-z]*; echo cleaned")).stdout == "cleaned\n"
        # What a restarted container finds in its scratch folder for as long as the status is stale.
        await run(sandbox, 'for f in /run/threadyard/*; do [ -f "$f" ] && echo earlier >"$f"; done')
    with pytest.raises(SandboxUnavailable, match="container was replaced"):
        await once(await make_provider(startup_timeout="3s"), thread, "true")


async def test_a_command_outlasts_dropped_connections_and_an_api_outage(make_provider, thread, cluster):
    async with Relay(cluster.api.configuration.host) as relay:
        provider = await make_provider(host=relay.url, startup_timeout="30s")
        async with provider.open(thread.name, "Ticket/42") as sandbox:
            running = asyncio.create_task(run(sandbox, HELD))
            await until(sandbox, "[ -e runs ]")
            relay.cut(refusing=6)
            await thread.sh("touch /workspace/go")
            assert await running == CommandResult("done\n", "", 0)
            assert await sandbox.read("runs", 10) == b"\n"
            assert relay.refusing == 0
        await provider.aclose()


@pytest.mark.slow
async def test_150_shells_are_open_at_once(provider, thread):
    async with provider.open(thread.name, "Ticket/42"):
        claim, shells = provider._awake[thread.name]._resource, []
        try:
            for _ in range(15):
                shells += await asyncio.gather(*(claim.connect() for _ in range(10)))
            replies = await asyncio.gather(*(shell.request("resolve_path", f"/{n}") for n, shell in enumerate(shells)))
            assert [reply.fields for reply in replies] == [[b"/%d" % n] for n in range(150)]
        finally:
            await asyncio.gather(*(shell.aclose() for shell in shells))
    await eventually(lambda: thread.sh("pidof sh"), lambda found: len(found.stdout.split()) <= 3)


async def test_a_deleted_sandbox_thread_is_made_again_with_its_files(provider, thread):
    await once(provider, thread, "echo kept >file")
    await provider.release(thread.name)
    await thread.delete()
    assert await once(provider, thread, "cat file") == "kept\n"


async def test_destroy_removes_a_volume_that_outlived_its_sandbox_thread(provider, thread):
    await once(provider, thread, "true")
    volume = (await thread.phase("Running"))["claimName"]
    await thread.delete()
    await provider.destroy(thread.name)
    await thread.until_parts(volume)


async def test_an_expired_workspace_is_gone(provider, thread):
    await once(provider, thread, "true")
    await thread.change(retention="1s")
    await provider.release(thread.name)
    await thread.phase("Expired")
    with pytest.raises(WorkspaceGone, match="expired"):
        await once(provider, thread, "true")


async def test_a_lost_volume_is_gone_and_its_sandbox_is_let_go(provider, thread):
    await once(provider, thread, "true")
    await provider.release(thread.name)
    volume = (await thread.phase("Suspended"))["claimName"]
    await thread.cluster.delete("PersistentVolumeClaim", volume, thread.namespace)
    await thread.until_parts(volume)
    with pytest.raises(WorkspaceGone, match="lost"):
        await once(provider, thread, "true")
    assert datetime.fromisoformat((await thread.get())["spec"]["activeUntil"]) <= datetime.now(UTC)


@pytest.mark.parametrize(
    ("sandbox", "startup_timeout", "message"),
    [
        ({"image": "localhost/NotAName"}, "2m", "cannot start: .*NotAName"),
        ({"quota": {"sandboxes": 0}}, "5s", "did not start within 5s: .*[Qq]uota"),
    ],
    ids=["permanent", "passing"],
)
async def test_a_sandbox_that_does_not_start_says_why(make_app, make_provider, sandbox, startup_timeout, message):
    app = await make_app(replicas=0, sandbox=sandbox)
    provider = await make_provider(app, startup_timeout=startup_timeout)
    with pytest.raises(SandboxUnavailable, match=message):
        async with provider.open("one", "one"):
            pass
    await eventually(lambda: provider._awake == {})


async def may_evict(thread, pod):
    """Asks the Eviction API, as `kubectl drain` does, in a dry run."""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = await thread.cluster.path("Pod", f"{pod}/eviction", thread.namespace)
    try:
        await thread.cluster.request("POST", path, eviction, {"dryRun": "All"})
    except ApiError as error:
        if error.status != 429:
            raise
        return False
    return True


async def test_a_drain_waits_for_a_command_through_a_takeover_and_for_no_other_pod(
    app, make_provider, thread, monkeypatch
):
    monkeypatch.setattr("threadyard.sandbox.kubernetes.busy._LINGER_SECONDS", 0.2)
    await app.change(sandbox={"warm": 1})
    first, second = await make_provider(), await make_provider()
    async with first.open(thread.name, "Ticket/42") as sandbox:
        pod = (await thread.phase("Running"))["podName"]
        assert await may_evict(thread, pod)
        running = asyncio.create_task(sandbox.run("key", HELD, PATIENCE))
        await eventually(lambda: may_evict(thread, pod), lambda may: not may, timeout=20)
        running.cancel()
    await first.aclose()

    (warm,) = await full_pool(app, 1)
    assert await may_evict(thread, warm)
    budget = await app.cluster.get("PodDisruptionBudget", "threadyard", app.sandbox_ns)
    assert budget["status"]["conditions"][0]["reason"] == "InsufficientPods", "the controller cannot count the Pods"
    assert not await may_evict(thread, pod)
    left = (await thread.get())["metadata"]["annotations"][BUSY_UNTIL]
    async with second.open(thread.name, "Ticket/42") as sandbox:
        attached = asyncio.create_task(sandbox.attach("key"))
        await eventually(thread.get, lambda it: it["metadata"]["annotations"][BUSY_UNTIL] > left)
        await sandbox.write("go", b"")
        assert (await attached).stdout == "done\n"
    await eventually(lambda: may_evict(thread, pod), timeout=30)

    # What a runtime that dies for good leaves behind.
    mark = {"metadata": {"annotations": {BUSY_UNTIL: from_now(2)}}}
    async with recording(app.cluster, "Pod", app.sandbox_ns) as pods:
        await app.cluster.patch("SandboxThread", thread.name, thread.namespace, mark)
        await eventually(lambda: any("threadyard.dev/busy" in it["metadata"]["labels"] for it in pods.versions(pod)))
    await eventually(lambda: may_evict(thread, pod), timeout=30)
    await app.change(sandbox={"warm": 0})


async def test_a_command_that_passes_the_memory_limit_is_told_so_and_so_is_an_event(make_app, make_provider):
    # With requests at their limits, a process may offer itself to the kernel before the others.
    amounts = {"cpu": "200m", "memory": "48Mi"}
    app = await make_app(replicas=0, sandbox={"resources": {"requests": amounts, "limits": amounts}})
    thread = Sandbox(app.cluster, "one", app.sandbox_ns)
    async with (await make_provider(app)).open("one", "one") as sandbox:
        assert await run(sandbox, "kill -KILL $$") == CommandResult("", "", 137)
        if (await run(sandbox, "[ -d /sys/fs/cgroup/memory ]")).exit_code == 0:
            killed = await run(sandbox, HOG)
            assert killed.exit_code == 137
            assert killed.stderr.endswith("[killed: the sandbox passed its memory limit of 48Mi]\n")
            assert "48Mi" in (await thread.event("OOMKilled"))["message"]
            assert await run(sandbox, "kill -KILL $$") == CommandResult("", "", 137)

        # On cgroup v2 the whole container dies anyway. On v1 this stands in for that.
        with pytest.raises(OutcomeUnknown, match="memory limit of 48Mi, and all its processes were killed"):
            await run(sandbox, f"echo 1000 >/proc/1/oom_score_adj; {HOG}; sleep 600")
    assert (await thread.phase("Running"))["lastTermination"]["reason"] == "OOMKilled"


@pytest.mark.slow
async def test_a_command_that_fills_the_scratch_space_is_told_the_limit(make_app, make_provider):
    amounts = {"ephemeral-storage": "8Mi"}
    app = await make_app(replicas=0, sandbox={"resources": {"requests": amounts, "limits": amounts}})
    async with (await make_provider(app)).open("one", "one") as sandbox:
        with pytest.raises(OutcomeUnknown, match=r"Evicted.*ephemeral local storage.*8Mi"):
            await sandbox.run("key", "head -c 16000000 /dev/zero >/tmp/large; sleep 600", timedelta(minutes=4))
    assert "8Mi" in (await Sandbox(app.cluster, "one", app.sandbox_ns).event("Evicted"))["message"]


def wheel():
    """A package with one program, `greet`. It stands in for one from an index."""
    about = "greet-1.0.dist-info"
    files = {
        "greet.py": "def main(): print('hello')",
        f"{about}/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
        f"{about}/RECORD": "",
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


async def test_the_default_image_has_a_user_who_can_install_programs_and_commit(make_app, make_provider):
    async def output(command):
        result = await run(sandbox, command)
        assert result.exit_code == 0, result.stderr
        return result.stdout.split()

    app = await make_app(replicas=0)
    await app.change(sandbox={"image": None})
    provider = await make_provider(app)
    async with provider.open("default", "default") as sandbox:
        await sandbox.write("greet-1.0-py3-none-any.whl", wheel())
        await output("pip install --user --no-index --disable-pip-version-check *.whl")
        assert await output("greet; whoami; id -gn; id -un 0") == ["hello", "sandbox", "sandbox", "root"]
        commit = "git commit -q --allow-empty -m one && git log -1 --format='%an %ae'"
        assert await output(f"git init -q && {commit}") == ["Sandbox", "sandbox@localhost"]
        own = "git config --global user.name Ada && git config user.email ada@example.com"
        assert await output(f"{own} && {commit}") == ["Ada", "ada@example.com"]

    await app.change(sandbox={"image": SANDBOX_IMAGE})
    async with provider.open("own", "own") as sandbox:
        assert await output("whoami; echo $USER; id -un 33") == ["agent", "agent", "www-data"]
