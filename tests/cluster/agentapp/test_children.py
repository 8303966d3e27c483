"""The objects that an AgentApp gets, and those that it may not take."""

import json
import re

import pytest

from tests.cluster.apps import App, app_manifest
from tests.cluster.client import ApiError
from tests.cluster.database import STORAGE
from tests.cluster.images import BUSYBOX_IMAGE
from tests.cluster.waiting import eventually
from tests.operator.objects import make
from threadyard_operator.control.kinds import APPS
from threadyard_operator.namespaces.naming import sandbox_namespace


async def test_the_sandbox_namespace_is_fenced_and_holds_no_secret(cluster, make_app):
    app = await make_app(replicas=0, sandbox={"quota": {"sandboxes": 7}})
    assert (await cluster.get("ResourceQuota", "threadyard", app.sandbox_ns))["spec"]["hard"]["pods"] == "7"
    policy = await cluster.get("NetworkPolicy", "threadyard", app.sandbox_ns)
    assert policy["spec"] == {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}
    assert await cluster.get("LimitRange", "threadyard", app.sandbox_ns)
    assert await cluster.list("Secret", app.sandbox_ns) == []
    await eventually(lambda: cluster.get("ServiceAccount", "default", app.sandbox_ns))
    pod = {"containers": [{"name": "c", "image": BUSYBOX_IMAGE}]}
    with pytest.raises(ApiError, match='violates PodSecurity "restricted'):
        await cluster.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "loose"}, "spec": pod}, app.sandbox_ns
        )


async def test_children_that_are_edited_or_deleted_by_hand_are_put_right(cluster, make_app):
    app = await make_app(replicas=0)
    await app.because("ScaledToZero")
    stranger = {"kind": "ServiceAccount", "name": "default", "namespace": app.namespace}
    edits = [
        ("Deployment", "coder", app.namespace, "spec", {"replicas": 3}),
        ("Service", "coder", app.namespace, "spec", {"selector": {"threadyard.dev/app": "other"}}),
        ("ConfigMap", "coder-config", app.namespace, "data", {"agentapp.json": "{}"}),
        ("NetworkPolicy", "threadyard", app.sandbox_ns, "spec", {"egress": [{}]}),
        ("ResourceQuota", "threadyard", app.sandbox_ns, "spec", {"hard": {"pods": "9999"}}),
        ("LimitRange", "threadyard", app.sandbox_ns, "spec", {"limits": []}),
        ("RoleBinding", "threadyard", app.sandbox_ns, "subjects", [stranger]),
        (
            "Namespace",
            app.sandbox_ns,
            None,
            "metadata",
            {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}},
        ),
    ]
    for kind, name, where, part, edit in edits:

        async def read(address=(kind, name, where), part=part):
            item = await cluster.get(*address)
            return item["metadata"]["labels"] if part == "metadata" else item[part]

        before = await read()
        await cluster.patch(kind, name, where, {part: edit})
        await eventually(read, lambda now, before=before: now == before, timeout=30, what=f"the {kind} to be put right")

    more = [("ServiceAccount", "coder-runtime", app.namespace), ("Secret", "coder-auth", app.namespace)]
    for address in [*reversed(more), *(edit[:3] for edit in edits[:-1])]:
        await cluster.delete(*address)
    for address in [*more, *(edit[:3] for edit in edits)]:
        await eventually(lambda address=address: cluster.get(*address), timeout=30, what=f"{address} to come back")

    await cluster.delete("Namespace", app.sandbox_ns)
    await app.because("NamespaceTerminating", "SandboxesReady")
    await app.because("Prepared", "SandboxesReady")


async def test_the_operator_takes_over_nothing_that_it_did_not_make(cluster, namespace):
    app = App(cluster, "coder", namespace)
    sandbox_ns = sandbox_namespace(make(APPS, "coder", metadata={"namespace": namespace}, spec={"image": "i"}))
    theirs = [
        {"kind": "Namespace", "metadata": {"name": sandbox_ns}},
        {"kind": "Service", "metadata": {"name": "coder"}, "spec": {"ports": [{"port": 1}]}},
        {"kind": "Secret", "metadata": {"name": "coder-auth"}, "stringData": {"token": "their own"}},
    ]
    made = [await cluster.apply({"apiVersion": "v1"} | each, namespace) for each in theirs]
    try:
        await cluster.apply(app_manifest(replicas=0), namespace)
        assert f"Namespace {sandbox_ns}" in (await app.because("NameTaken", "SandboxesReady"))["message"]
        assert "Service coder" in (await app.because("NameTaken", "RuntimeAvailable"))["message"]
        assert [await cluster.get(each["kind"], each["metadata"]["name"], namespace) for each in theirs] == made
    finally:
        await app.delete()
        await cluster.delete("Namespace", sandbox_ns)


async def test_data_that_was_restored_without_its_marks_is_handed_over_as_the_message_says(cluster, namespace):
    app = App(cluster, "coder", namespace)
    app.sandbox_ns = sandbox_namespace(make(APPS, "coder", metadata={"namespace": namespace}, spec={"image": "i"}))
    disk = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    restored = [
        {"kind": "Namespace", "metadata": {"name": app.sandbox_ns}},
        {"kind": "PersistentVolumeClaim", "metadata": {"name": "coder-data"}, "spec": disk},
    ]
    for each in restored:
        await cluster.apply({"apiVersion": "v1"} | each, namespace)
    try:
        await cluster.apply(app_manifest(replicas=0), namespace)
        for message in [
            (await app.because("NameTaken", it))["message"] for it in ("SandboxesReady", "RuntimeAvailable")
        ]:
            assert not re.search("remove|delete", message, re.IGNORECASE)
            for command in re.findall("`kubectl (.*?)`", message):
                await cluster.kubectl(*command.split())
        await app.because("Prepared", "SandboxesReady")
        await app.because("ScaledToZero", "RuntimeAvailable")
    finally:
        await app.remove()


async def test_apps_whose_names_run_together_share_nothing(cluster, namespace):
    await cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{namespace}-b"}})
    apps = [App(cluster, "c", f"{namespace}-b"), App(cluster, "b-c", namespace)]
    try:
        for app in apps:
            await app.create(replicas=0)
            binding = await cluster.get("RoleBinding", "threadyard", app.sandbox_ns)
            assert [(each["namespace"], each["name"]) for each in binding["subjects"]] == [
                (app.namespace, f"{app.name}-runtime")
            ]
        assert apps[0].sandbox_ns != apps[1].sandbox_ns
    finally:
        for app in apps:
            await app.remove()
        await cluster.delete("Namespace", f"{namespace}-b")


async def test_the_token_takes_one_secret_of_the_teams_quota_and_a_full_quota_stops_nothing(
    cluster, namespace, make_app
):
    async def used():
        return (await cluster.get("ResourceQuota", "team", namespace))["status"]["used"]["secrets"]

    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}}
    await cluster.apply(quota | {"spec": {"hard": {"secrets": "5"}}}, namespace)
    await eventually(used)
    app = await make_app(replicas=0)
    for limit in ("5", "1"):
        await cluster.apply(quota | {"spec": {"hard": {"secrets": limit}}}, namespace)
        await app.change(agents={"coder": {"systemPrompt": f"At most {limit}."}})
        await eventually(
            lambda: cluster.get("ConfigMap", "coder-config", namespace),
            lambda it, n=limit: f"At most {n}." in str(it["data"]),
        )
        assert await used() == "1"


async def test_any_text_in_a_prompt_reaches_the_runtimes_file(cluster, make_app):
    prompt = "🧵 é \x7f \x85 \u2028 \ufeff \t\r\n \\u0041 \" ' {{ x }} $(HOME) #: - yes"
    app = await make_app(replicas=0)
    await app.change(agents={"coder": {"systemPrompt": prompt}})
    await app.because("ScaledToZero")
    text = (await cluster.get("ConfigMap", "coder-config", app.namespace))["data"]["agentapp.json"]
    assert json.loads(text)["agents"]["coder"]["systemPrompt"] == prompt


async def test_on_postgres_the_runtime_has_no_volume_rolls_with_a_budget_and_has_time_to_drain(cluster, make_app):
    storage = {"postgres": STORAGE["postgres"] | {"poolSize": 3}}
    app = await make_app(replicas=0, storage=storage, runtime={"drainTimeout": "90s"})
    await app.because("ScaledToZero")

    spec = (await cluster.get("Deployment", "coder", app.namespace))["spec"]
    pod = spec["template"]["spec"]
    assert await cluster.list("PersistentVolumeClaim", app.namespace) == []
    assert {"name": "THREADYARD_DATABASE_POOL_SIZE", "value": "3"} in pod["containers"][0]["env"]
    assert spec["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert pod["terminationGracePeriodSeconds"] > 90 + pod["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert "kubernetes.io/hostname" in [each["topologyKey"] for each in pod["topologySpreadConstraints"]]
    assert (await cluster.get("PodDisruptionBudget", "coder", app.namespace))["spec"]["selector"] == spec["selector"]

    await app.change(storage={"postgres": None})
    await app.because("ScaledToZero")
    assert (await cluster.get("Deployment", "coder", app.namespace))["spec"]["strategy"] == {"type": "Recreate"}
    scaling = await cluster.kubectl("scale", "agentapp/coder", "--replicas=2", "-n", app.namespace, check=False)
    assert "single writer" in scaling.stderr
