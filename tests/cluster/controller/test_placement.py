"""Where sandboxes may run, with what, and on whose say."""

import pytest

from tests.cluster.apps import SMALL, App, Sandbox, app_manifest, new_namespace
from tests.cluster.images import BUSYBOX_IMAGE
from tests.cluster.waiting import eventually

MARK = "threadyard.dev/sandboxes"
TOLERATION = {"key": "test/sandboxes", "operator": "Exists", "effect": "NoSchedule"}


@pytest.fixture
async def classes(cluster):
    metadata = {"metadata": {"name": "test-sandboxes"}}
    await cluster.apply({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"} | metadata)
    await cluster.apply({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 7} | metadata)
    yield
    for kind in ("RuntimeClass", "PriorityClass"):
        await cluster.delete(kind, "test-sandboxes")


@pytest.mark.usefixtures("classes")
async def test_what_a_real_cluster_needs_reaches_the_pods(cluster, make_app):
    placement = {
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "priorityClassName": "test-sandboxes",
        "runtimeClassName": "test-sandboxes",
        "imagePullSecrets": [{"name": "registry"}],
    }
    more = {
        "tolerations": [TOLERATION],
        "imagePullPolicy": "IfNotPresent",
        "resources": {"limits": {"memory": "300Mi"}},
    }
    identity = {"eks.amazonaws.com/role-arn": "arn:aws:iam::123456789012:role/coder"}
    marks = {"labels": {"team": "a"}, "annotations": {"note": "b"}, "serviceAccountAnnotations": identity}
    own = {
        "security": {"runAsUser": 2000, "runAsGroup": 3000, "readOnlyRootFilesystem": False},
        "workspace": {"size": "3Gi", "storageClassName": "standard"},
    }
    app = await make_app(replicas=0, runtime=placement | more | marks, sandbox=placement | more | own)
    sandbox = await app.sandbox()
    assert (
        await sandbox.sh("id -u; id -g; touch note && grep -c ' / overlay rw' /proc/mounts")
    ).stdout == "2000\n3000\n1\n"

    name = (await sandbox.phase("Running"))["podName"]
    template = (await cluster.get("Deployment", "coder", app.namespace))["spec"]["template"]
    for pod in (await cluster.get("Pod", name, app.sandbox_ns), template):
        assert {key: pod["spec"][key] for key in placement} == placement
        assert TOLERATION in pod["spec"]["tolerations"]
        assert pod["spec"]["containers"][0]["resources"]["limits"]["memory"] == "300Mi"
    assert (template["metadata"]["labels"]["team"], template["metadata"]["annotations"]["note"]) == ("a", "b")
    account = await cluster.get("ServiceAccount", "coder-runtime", app.namespace)
    assert identity.items() <= account["metadata"]["annotations"].items()
    claim = (await cluster.get("PersistentVolumeClaim", name, app.sandbox_ns))["spec"]
    assert (claim["resources"]["requests"]["storage"], claim["storageClassName"]) == ("3Gi", "standard")


async def test_an_author_gets_no_more_than_the_administrators_caps(cluster, namespace):
    greedy = {
        "security": {"runAsUser": 0},
        "quota": {"sandboxes": 100_000},
        "network": {"allowlist": ["169.254.169.254"]},
        "priorityClassName": "system-node-critical",
        "runtimeClassName": "privileged",
        "nodeSelector": {"node-role.kubernetes.io/control-plane": ""},
    }
    await cluster.apply(app_manifest(sandbox=greedy, runtime={"tolerations": [{"operator": "Exists"}]}), namespace)
    app = App(cluster, "coder", namespace)
    message = (await app.because("ExceedsCaps"))["message"]
    assert [
        field for field in (*(f"sandbox.{key}" for key in greedy), "runtime.tolerations") if field not in message
    ] == []
    assert await cluster.list("Deployment", namespace) == []
    assert await cluster.get("Namespace", (await app.get())["status"]["sandboxNamespace"]) is None


async def test_a_spec_that_comes_to_exceed_the_caps_starts_no_pod_and_opens_no_range(cluster, app):
    running = await app.sandbox("running")
    name = (await running.phase("Running"))["podName"]
    await app.change(sandbox={"network": {"allowlist": ["172.16.0.0/12", "198.51.100.0/24"], "dns": False}})
    await app.because("ExceedsCaps")
    await (await app.sandbox("new")).because("ExceedsCaps")
    policy = await cluster.get("NetworkPolicy", name, app.sandbox_ns)
    assert policy["spec"]["egress"] == [{"to": [{"ipBlock": {"cidr": "198.51.100.0/24"}}]}]
    await running.phase("Running")


async def test_an_offered_namespace_serves_one_app_and_stays_the_administrators(cluster, namespace):
    offered = await new_namespace(cluster)
    coder, other = App(cluster, "coder", namespace), App(cluster, "other", namespace)
    try:
        for app in (coder, other):
            manifest = app_manifest(app.name, replicas=0, deletionPolicy="Delete", sandbox={"namespace": offered})
            await cluster.apply(manifest, namespace)
        assert f"{namespace}/coder" in (await coder.because("NamespaceNotOffered"))["message"]
        assert await cluster.list("NetworkPolicy", offered) == []

        offer = {"labels": {MARK: "offered"}, "annotations": {"threadyard.dev/app": f"{namespace}/coder"}}
        await cluster.patch("Namespace", offered, None, {"metadata": offer})
        await coder.because("Prepared", "SandboxesReady")
        sandbox = await Sandbox(cluster, "one", offered).create()
        name = (await sandbox.phase("Running"))["claimName"]
        await other.because("NamespaceNotOffered")
        await other.delete()
        await sandbox.sh("true")

        await coder.delete()
        await sandbox.until_parts(name)
        await eventually(sandbox.get, lambda item: item is None)
        assert (await cluster.get("Namespace", offered))["status"]["phase"] == "Active"
    finally:
        await cluster.delete("Namespace", offered)


async def test_a_standalone_sandbox_runs_only_where_an_administrator_has_opened_the_namespace(cluster, namespace):
    template = {"image": BUSYBOX_IMAGE, "resources": SMALL, "env": [{"name": "OWN", "value": "template"}]}
    sandbox = await Sandbox(cluster, "mine", namespace).create(sandbox=template)
    await sandbox.because("NamespaceNotOpen")
    await cluster.patch("Namespace", namespace, None, {"metadata": {"labels": {MARK: "standalone"}}})
    assert (await sandbox.sh("echo $OWN")).stdout == "template\n"
    root = await Sandbox(cluster, "root", namespace).create(sandbox=template | {"security": {"runAsUser": 0}})
    await root.because("ExceedsCaps")

    name = (await sandbox.phase("Running"))["claimName"]
    await cluster.patch("Namespace", namespace, None, {"metadata": {"labels": {MARK: None}}})
    await sandbox.until_parts(name, {"PersistentVolumeClaim"})
    await cluster.patch("Namespace", namespace, None, {"metadata": {"labels": {MARK: "standalone"}}})
    await sandbox.change(activeUntil="2020-01-01T00:00:00Z", retention="0s")
    await sandbox.until_parts(name)
    await sandbox.phase("Expired")


async def test_a_sandbox_thread_in_an_apps_namespace_cannot_bring_its_own_template(cluster, app):
    sandbox = await app.sandbox(sandbox={"network": {"mode": "allow"}})
    assert "spec.sandbox" in (await sandbox.because("InvalidSpec"))["message"]
    assert await cluster.list("Pod", app.sandbox_ns) == []
