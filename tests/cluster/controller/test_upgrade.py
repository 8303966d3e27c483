"""`helm upgrade` of the operator from an earlier release, built from Git, to the working tree."""

from pathlib import Path

import pytest
import yaml

from tests.cluster.apps import condition
from tests.cluster.images import REGISTRY, THREADYARD_IMAGE
from tests.cluster.waiting import eventually

# kind/test builds its image and unpacks its chart.
RELEASE = "46f32b1"
CHART = Path(__file__).parents[3] / ".tools/commits" / RELEASE / "charts/threadyard"
WAITING = "echo ran >> count; until test -e go; do sleep 0.1; done; cat count"


async def runtime_pod(app):
    (pod,) = await app.cluster.list("Pod", app.namespace, labels=f"threadyard.dev/app={app.name}")
    return pod["metadata"]["uid"], pod["spec"]["containers"][0]["image"]


async def begin_threads(app, model):
    """Leaves one thread asleep and one in the middle of a command, and returns their conversations so far."""
    async with app.client() as client:
        for thread in ("asleep", "busy"):
            await model.bash(client, thread, f"echo {thread} > note")
        said = {thread: await client.messages(thread) for thread in ("asleep", "busy")}
        await (await app.sandbox_of("asleep")).sleep()
        async with client.watch("busy", await model.asking_for("runBash", command=WAITING)):
            await (await app.sandbox_of("busy")).sh("until test -e count; do sleep 0.1; done")
    return said


async def finish_threads(app, model, said):
    await (await app.sandbox_of("asleep")).phase("Suspended")
    await (await app.sandbox_of("busy")).sh("touch go")
    async with app.client() as client:
        await eventually(lambda: client.thread("busy"), lambda thread: thread["status"] == "idle")
        *_, result, reply = await client.messages("busy")
        assert ('"stdout": "ran\\n"' in result["content"], reply["content"]) == (True, "Done."), result
        for thread, messages in said.items():
            kept = (await client.messages(thread))[: len(messages)]
            assert [each["content"] for each in kept] == [each["content"] for each in messages]
            assert (await model.bash(client, thread, "cat note"))["stdout"] == f"{thread}\n"


@pytest.mark.slow
@pytest.mark.timeout(1200)
async def test_an_upgrade_keeps_every_file_conversation_and_result(operator, make_app, model_env, cluster_model):
    old_image, values = f"{REGISTRY}/threadyard:{RELEASE}", await operator.values()
    spec = {"env": model_env, "runtime": {"drainTimeout": "1s"}, "sandbox": {"commandTimeout": "10m"}}
    known = yaml.safe_load((CHART / "values.yaml").read_text())["caps"]
    old_values = values | {"caps": {name: value for name, value in values["caps"].items() if name in known}}
    try:
        await operator.install(old_values, f"image.tag={RELEASE}", chart=CHART)
        following, pinned = await make_app("following", **spec), await make_app("pinned", image=old_image, **spec)
        said = {app: await begin_threads(app, cluster_model) for app in (following, pinned)}
        assert (await runtime_pod(following))[1] == old_image
        pinned_pod = await runtime_pod(pinned)
    finally:
        await operator.install(values)

    await following.because("Configured", "ModelConfigured", timeout=180)
    await eventually(lambda: runtime_pod(following), lambda pod: pod[1] == THREADYARD_IMAGE, timeout=120)
    await pinned.because("Unchecked", "ModelConfigured", timeout=180)
    for app, conversations in said.items():
        await finish_threads(app, cluster_model, conversations)
    assert await runtime_pod(pinned) == pinned_pod

    # The old image makes no report, and its own check still tells a bad change from a good one.
    await pinned.change(agents={"coder": {"tools": {"allow": ["runBsah"]}}})
    await pinned.because("CheckFailed")
    assert await runtime_pod(pinned) == pinned_pod
    await pinned.change(agents={"coder": {"tools": {"allow": ["runBash"]}}})
    await eventually(pinned.get, lambda item: condition(item)["status"] == "True", timeout=180)
    assert await runtime_pod(pinned) != pinned_pod
