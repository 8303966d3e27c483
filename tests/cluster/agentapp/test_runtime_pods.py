"""`spec.runtime`: what the API server refuses, what the operator makes of the rest, and the policy on real packets."""

import asyncio

import pytest

from tests.cluster.agentapp.test_validation import dry_run
from tests.cluster.apps import app_manifest, merged
from tests.cluster.client import ApiError
from tests.cluster.images import BUSYBOX_IMAGE
from tests.cluster.waiting import eventually
from tests.operator.runtime_examples import APART, OVERVIEW

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SCRATCH = {"name": "v", "emptyDir": {}}
API, METRICS = "8000/healthz", "9090/metrics"


def mounted(path):
    return {"volumeMounts": [{"name": "v", "mountPath": path}], "volumes": [SCRATCH]}


def admitting(peer):
    return {"networkPolicy": {"from": [peer]}}


def on_nodes(**requirement):
    terms = [{"matchExpressions": [{"key": "k"} | requirement]}]
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


REFUSED = [
    ({"livenessProbe": {"httpGet": {"path": "/"}}}, "unknown field"),
    ({"livenessProbe": {"successThreshold": 2}}, "must be 1"),
    ({"startupProbe": {"periodSeconds": 0}}, "greater than or equal to 1"),
    ({"disruptionBudget": {"minAvailable": 1, "maxUnavailable": 1}}, "not both"),
    ({"disruptionBudget": {"minAvailable": "101%"}}, "such as 50%"),
    ({"disruptionBudget": {"maxUnavailable": -1}}, "such as 50%"),
    ({"securityContext": {"runAsUser": 0, "runAsNonRoot": True}}, "with runAsUser 0"),
    ({"securityContext": {"privileged": True}}, "Unsupported value"),
    ({"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}, "Unsupported value"),
    ({"securityContext": {"seccompProfile": {"type": "Localhost"}}}, "goes with type Localhost"),
    ({"volumes": [{"name": "v", "hostPath": {"path": "/"}}]}, "unknown field"),
    ({"volumes": [{"name": "v"}]}, "exactly one of configMap"),
    ({"volumes": [SCRATCH | {"secret": {"secretName": "s"}}]}, "exactly one of configMap"),
    ({"volumes": [SCRATCH | {"name": "auth"}]}, "the operator's"),
    ({"volumes": [SCRATCH, SCRATCH]}, "Duplicate"),
    ({"volumes": [{"name": "v", "configMap": {"name": "c", "items": [{"key": "k", "path": "../k"}]}}]}, "relative"),
    ({"volumeMounts": [{"name": "v", "mountPath": "/v"}]}, "one of runtime.volumes"),
    (mounted("/etc/threadyard/auth/token"), "would hide"),
    (mounted("/var/lib/"), "would hide"),
    (mounted("/x/../tmp"), "absolute path"),
    (on_nodes(operator="In"), "must be empty with Exists"),
    (on_nodes(operator="Gt", values=["many"]), "whole number"),
    (
        {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "k", "labelSelector": {}, "namespaces": ["n"]}]}}},
        "unknown field",
    ),
    (admitting({}), "or else ipBlock alone"),
    (admitting({"podSelector": {}, "ipBlock": {"cidr": "192.0.2.0/24"}}), "or else ipBlock alone"),
    (admitting({"podSelector": {"matchLabels": {"a b": "c"}}}), "each key must be a label's"),
    (admitting({"ipBlock": {"cidr": "192.0.2.0/24", "except": ["198.51.100.0/25"]}}), "a part of cidr"),
]


@pytest.mark.parametrize(("options", "cause"), REFUSED, ids=[f"{next(iter(row[0]))}: {row[1]}" for row in REFUSED])
async def test_a_mistake_is_refused_at_apply(cluster, options, cause):
    with pytest.raises(ApiError) as refused:
        await dry_run(cluster, app_manifest(runtime=options))
    assert f"spec.runtime.{next(iter(options))}" in refused.value.message
    assert cause in refused.value.message


async def test_each_setting_reaches_its_object_and_goes_when_it_is_taken_out(cluster, namespace, make_app):
    async def made():
        await app.because("ScaledToZero")
        names = {"Deployment": "coder", "PodDisruptionBudget": "coder", "NetworkPolicy": "coder-runtime"}
        found = [await cluster.get(kind, name, namespace) for kind, name in names.items()]
        return [each and each["spec"] for each in found]

    app = await make_app(replicas=0)
    before = await made()
    assert (before[1]["maxUnavailable"], before[2]) == (1, None)

    sources = [
        {"secret": {"name": "s", "items": [{"key": "k", "path": "a/k", "mode": 0o440}]}},
        {"downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}},
        {"serviceAccountToken": {"path": "token", "audience": "vault"}},
    ]
    block = {"ipBlock": {"cidr": "192.0.2.0/24", "except": ["192.0.2.0/25", "192.0.2.200"]}}
    options = APART | {
        "volumes": [{"name": "v", "configMap": {"name": "c"}}, {"name": "p", "projected": {"sources": sources}}],
        "securityContext": {"runAsGroup": 7, "privileged": False, "capabilities": {"drop": ["ALL"]}},
        "topologySpreadConstraints": [{"topologyKey": "test/pool", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
        "readinessProbe": {"successThreshold": 2},
        "disruptionBudget": {"minAvailable": 0},
        "networkPolicy": {"from": [block, {"namespaceSelector": {"matchLabels": {}}}]},
    }
    await app.change(runtime=options)
    deployment, budget, policy = await made()
    pod = deployment["template"]["spec"]
    probe = pod["containers"][0]["readinessProbe"]
    assert (probe["httpGet"]["path"], probe["periodSeconds"], probe["successThreshold"]) == ("/readyz", 2, 2)
    assert (pod["affinity"], pod["securityContext"]["fsGroup"]) == (options["affinity"], 7)
    assert (budget["minAvailable"], "maxUnavailable" in budget) == (0, False)
    assert (policy["podSelector"], policy["policyTypes"]) == (deployment["selector"], ["Ingress"])
    assert policy["ingress"][0]["from"][1]["ipBlock"]["except"] == ["192.0.2.0/25", "192.0.2.200/32"]

    await cluster.patch("NetworkPolicy", "coder-runtime", namespace, {"spec": {"ingress": [{}]}})
    await eventually(made, lambda now: now[2] == policy, what="the policy to be put right")

    # The API server has added defaults to the volume's old source, which must go with it.
    await app.change(runtime={"volumes": [SCRATCH], "disruptionBudget": {"enabled": False}})
    deployment, budget, _ = await made()
    assert (deployment["template"]["spec"]["volumes"][-1], budget) == (SCRATCH, None)

    await app.change(runtime={"disruptionBudget": {"enabled": True, "minAvailable": 1}})
    _, budget, _ = await made()
    assert (budget["maxUnavailable"], "minAvailable" in budget) == (1, False)

    await app.change(runtime={"securityContext": {"runAsUser": 0}})
    assert "runAsUser: 0 needs caps.root" in (await app.because("ExceedsCaps", "RuntimeAvailable"))["message"]
    assert (await cluster.get("Deployment", "coder", namespace))["spec"] == deployment

    await app.change(runtime=dict.fromkeys(options))
    assert await made() == before


async def test_the_manuals_runtime_serves_and_only_the_named_peers_reach_it(cluster, namespace, make_app):
    async def start(name, labels):
        container = {"name": "c", "image": BUSYBOX_IMAGE, "command": ["httpd", "-f", "-p", "8000", "-h", "/bin"]}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
        metadata = {"name": name, "labels": labels}
        await cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}, namespace)

    async def reaches(name, target):
        command = ["timeout", "2", "wget", "-q", "-O", "/dev/null", f"http://{target}"]
        return (await cluster.exec(name, namespace, *command, check=False)).returncode == 0

    async def until_open(*expected):
        async def open_ways():
            found = await asyncio.gather(*(reaches(name, f"{address}:{target}") for name, target in ways))
            return {way for way, is_open in zip(ways, found, strict=True) if is_open}

        await eventually(open_ways, lambda found: found == set(expected), what=f"just {expected} to be open")

    async def runtime_pod():
        (pod,) = await cluster.list("Pod", namespace, labels="threadyard.dev/app=coder")
        return pod

    files = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "company-files"}, "data": {"motto": "Hi"}}
    await cluster.apply(files, namespace)
    # The second has the label that all the operator's Pods share, which must not make it a replica.
    peers = {"frontend": {"app": "frontend"}, "other": {"app.kubernetes.io/managed-by": "threadyard"}}
    for name, labels in peers.items():
        await start(name, labels)
    options = merged(OVERVIEW, {"networkPolicy": {"metricsFrom": []}})
    app = await make_app(runtime=options, env=[{"name": "OPENAI_API_KEY", "value": "never-used"}])
    await app.because("Ready", timeout=180)
    assert (await app.get())["status"]["runtimeCheck"]["result"] == "Passed"
    pod = await runtime_pod()
    address, ways = pod["status"]["podIP"], [(name, target) for name in peers for target in (API, METRICS)]
    seen = await cluster.exec(pod["metadata"]["name"], namespace, "sh", "-c", "id -u; id -g; cat /etc/company/motto")
    assert seen.stdout.split() == ["10001", "10001", "Hi"]
    neighbour, _ = [(await cluster.ready("Pod", name, namespace))["status"]["podIP"] for name in reversed(peers)]

    await until_open(("frontend", API))
    await eventually(lambda: reaches("frontend", f"{neighbour}:8000/sh"), what="the team's other Pods to stay open")

    scraper = {"podSelector": {"matchLabels": peers["other"]}}
    await app.change(runtime={"networkPolicy": {"from": [], "metricsFrom": [scraper]}})
    await until_open(("other", METRICS))

    await app.change(runtime={"networkPolicy": None})
    await until_open(*ways)
    assert (await runtime_pod())["metadata"]["uid"] == pod["metadata"]["uid"]
