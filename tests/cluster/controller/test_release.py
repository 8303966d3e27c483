"""The operator's Helm release: its values, its upgrade and its removal."""

import shutil

import pytest

from tests.cluster.apps import event, from_now
from tests.cluster.controller.release import CHART
from tests.cluster.images import RESEARCH_IMAGE
from tests.cluster.waiting import eventually

PVC, CRD = "PersistentVolumeClaim", "CustomResourceDefinition"
CRDS = ("agentapps.threadyard.dev", "sandboxthreads.threadyard.dev")


async def test_a_dry_run_reports_and_deletes_nothing_and_root_can_be_allowed(cluster, make_app, operator):
    async with operator.configured("reaper.dryRun=true", "caps.root=true"):
        security = {"runAsUser": 0, "runAsGroup": 0, "dropAllCapabilities": False, "allowPrivilegeEscalation": True}
        app = await make_app(replicas=0, sandbox={"retention": "0s", "security": security})
        sandbox = await app.sandbox()
        assert (await sandbox.sh("touch note && chown 5 note && id -u")).stdout == "0\n"
        name = (await sandbox.sleep())["claimName"]
        await event(cluster, app.sandbox_ns, name, "WouldReap")
        assert await operator.metric("threadyard_workspaces_reaped_total", dry_run="true") >= 1
        await sandbox.wake()
        await sandbox.sh("test -e note")
        await sandbox.sleep()
    await sandbox.until_parts(name)
    await app.because("ExceedsCaps")
    level = (await cluster.get("Namespace", app.sandbox_ns))["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
    assert level == "restricted"


async def test_an_app_that_names_its_image_keeps_its_pods_across_an_upgrade(cluster, make_app, operator):
    pinned = await make_app("pinned", replicas=0, image="localhost/pinned:1")
    following = await make_app("following", replicas=0)
    await pinned.because("ScaledToZero")
    before = await cluster.get("Deployment", "pinned", pinned.namespace)

    # The research image is the stock one with more in it, and so stands in for a later release.
    async with operator.configured(f"image.repository={RESEARCH_IMAGE.rpartition(':')[0]}"):
        await eventually(
            lambda: cluster.get("Deployment", "following", following.namespace),
            lambda it: RESEARCH_IMAGE in str(it["spec"]),
        )
        await pinned.change(deletionPolicy="Delete")
        await pinned.because("ScaledToZero")
        assert (await cluster.get("Deployment", "pinned", pinned.namespace))["spec"] == before["spec"]


@pytest.mark.slow
async def test_upgrade_brings_new_crds_and_neither_uninstall_nor_losing_the_crds_loses_a_workspace(
    cluster, make_app, operator, tmp_path
):
    spec = {"replicas": 0, "deletionPolicy": "Delete"}
    app = await make_app(**spec)
    sandbox = await app.sandbox()
    await sandbox.sh("echo kept > note")
    name = (await sandbox.phase("Running"))["claimName"]
    values = await operator.values()
    try:
        newer = shutil.copytree(CHART, tmp_path / "chart")
        definition = newer / "files/agentapps.yaml"
        definition.write_text(definition.read_text().replace("What is wanted.", "From a later release."))
        await operator.install(values, chart=newer)
        assert "From a later release." in str(await cluster.get(CRD, CRDS[0]))

        await operator.helm("uninstall", "threadyard")
        await eventually(operator.pods, lambda pods: pods == [])
        assert await app.get()
        assert (await sandbox.sh("cat note")).stdout == "kept\n"
        await operator.install(values)

        await cluster.kubectl("delete", "crd", *CRDS)
        await sandbox.until_parts(name, {PVC})
    finally:
        await operator.install(values)
    # The operator has seen the CRDs come back without this app by the time that it serves another.
    await (await (await make_app("other", replicas=0)).sandbox(activeUntil=from_now(600))).phase("Running")
    await app.create(**spec)
    await sandbox.create()
    assert (await sandbox.sh("cat note")).stdout == "kept\n"
    assert "deletionTimestamp" not in (await cluster.get(PVC, "coder-data", app.namespace))["metadata"]
