"""The test cluster has no ingress controller and no Gateway API.

So the API server validates the Ingress, the HTTPRoute is only rendered, and no request goes through either.
"""

import asyncio
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.cluster.apps import App, app_manifest, from_now
from tests.cluster.database import STORAGE
from tests.cluster.waiting import eventually

ROOT = Path(__file__).parents[3]
CHART = ROOT / "charts/threadyard-app"
PROMPT = '{{ .Release.Name }} {{ fail "x" }} <no value>\n---\nkind: Secret # é 🧵\n\n'
AGENTS = {"coder": {"model": "gpt-5.4-mini", "systemPrompt": PROMPT}}
SPEC = app_manifest(agents=AGENTS, replicas=0, sandbox={"security": {"runAsUser": 1000680000}})["spec"]
INGRESS = {"enabled": True, "host": "coder.example.com", "className": "nginx", "tlsSecretName": "coder-tls"}
ROUTE = {"enabled": True, "parentRefs": [{"name": "public", "namespace": "edge"}], "hostnames": ["coder.example.com"]}


def run(*command, stdin=""):
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def helm(*arguments, **values):
    return run("helm", *arguments, "coder", CHART, "--values", "-", stdin=yaml.safe_dump({"spec": SPEC} | values))


def objects(result):
    assert result.returncode == 0, result.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(result.stdout) if each}


def rendered(**values):
    return objects(helm("template", **values))


def test_by_default_there_is_only_the_app_with_its_spec_untouched():
    assert {kind: each["spec"] for kind, each in rendered().items()} == {"AgentApp": SPEC}


def test_the_ingress_neither_buffers_nor_hurries_a_stream_and_takes_more_annotations():
    changes = {"example.com/team": "{{ a }}", "nginx.org/proxy-buffering": None}
    annotations = rendered(ingress=INGRESS | {"annotations": changes})["Ingress"]["metadata"]["annotations"]
    assert annotations["nginx.ingress.kubernetes.io/proxy-buffering"] == "off"
    assert annotations["nginx.ingress.kubernetes.io/proxy-read-timeout"] == "3600"
    assert annotations["example.com/team"] == "{{ a }}"
    assert "nginx.org/proxy-buffering" not in annotations


def test_the_http_route_turns_off_the_timeout_and_rewrites_nothing():
    rule = {
        "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
        "backendRefs": [{"name": "coder", "port": 8000}],
    }
    assert rendered(httpRoute=ROUTE)["HTTPRoute"]["spec"] == {
        "parentRefs": ROUTE["parentRefs"],
        "hostnames": ROUTE["hostnames"],
        "rules": [rule | {"timeouts": {"request": "0s"}}],
    }
    assert rendered(httpRoute=ROUTE | {"timeout": ""})["HTTPRoute"]["spec"]["rules"] == [rule]


@pytest.mark.parametrize(("kind", "route"), [("Ingress", {"ingress": INGRESS}), ("HTTPRoute", {"httpRoute": ROUTE})])
def test_an_app_without_a_token_is_exposed_only_on_request(kind, route):
    spec = SPEC | {"auth": {"mode": "none"}}
    refused = helm("template", spec=spec, **route)
    assert refused.returncode != 0
    assert "exposeWithoutAuth=true" in refused.stderr
    assert kind in rendered(spec=spec, exposeWithoutAuth=True, **route)
    assert kind not in rendered(spec=spec)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"spec": {}}, "spec is empty"),
        ({"agents": AGENTS}, "agents"),
        ({"exposeWithoutAuth": "false"}, "exposeWithoutAuth"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"ingress": INGRESS | {"annotations": {"seconds": 60}}}, "seconds"),
        ({"httpRoute": ROUTE | {"parentRefs": []}}, "httpRoute.parentRefs"),
        ({"httpRoute": ROUTE | {"hostnames": []}}, "httpRoute.hostnames"),
        ({"httpRoute": ROUTE | {"timeout": "never"}}, "timeout"),
        ({"autoscaling": {"enabled": True}}, "spec.storage.postgres"),
        ({"autoscaling": {"enabled": True}, "spec": SPEC | {"storage": STORAGE}}, "spec.replicas"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, named):
    refused = helm("template", **values)
    assert refused.returncode != 0
    assert named in refused.stderr


def test_the_released_operator_chart_defaults_to_the_released_image(tmp_path):
    packaged = run(ROOT / ".ci/package-charts.sh", "registry.test/team/threadyard", tmp_path)
    assert packaged.returncode == 0, packaged.stderr
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["version"]
    pod = objects(run("helm", "template", tmp_path / f"threadyard-{version}.tgz"))["Deployment"]["spec"]["template"]
    assert pod["spec"]["containers"][0]["image"] == f"registry.test/team/threadyard:{version}"
    assert (tmp_path / f"threadyard-app-{version}.tgz").exists()


async def test_the_api_server_refuses_a_misspelt_field_of_the_spec(cluster, namespace):
    refused = await asyncio.to_thread(helm, "install", "--namespace", namespace, spec=SPEC | {"replcas": 0})
    assert refused.returncode != 0
    assert "replcas" in refused.stderr
    assert not await cluster.get("AgentApp", "coder", namespace)


async def test_the_autoscaler_scales_the_app_and_neither_the_operator_nor_an_upgrade_undoes_it(cluster, namespace):
    """With no metrics server here, the autoscaler acts only on its minimum. The Pods wait for a Secret."""
    app = App(cluster, "coder", namespace)
    spec = {key: value for key, value in SPEC.items() if key != "replicas"} | {"storage": STORAGE}

    async def release(**more):
        values = {"spec": spec | more, "autoscaling": {"enabled": True, "minReplicas": 2}}
        done = await asyncio.to_thread(helm, "upgrade", "--install", "--namespace", namespace, **values)
        assert done.returncode == 0, done.stderr
        await app.because("Prepared", "SandboxesReady")
        app.sandbox_ns = (await app.get())["status"]["sandboxNamespace"]

    try:
        await release()
        await eventually(app.get, lambda found: found["status"]["replicas"] == 2)
        await release(deletionPolicy="Delete")
        assert (await app.get())["spec"]["replicas"] == 2
        assert (await cluster.get("Deployment", "coder", namespace))["spec"]["replicas"] == 2
    finally:
        await app.remove()


async def test_a_release_is_installed_upgraded_and_uninstalled_and_its_data_stays(cluster, namespace):
    app = App(cluster, "coder", namespace)

    async def release(**values):
        done = await asyncio.to_thread(helm, "upgrade", "--install", "--namespace", namespace, **values)
        assert done.returncode == 0, done.stderr
        await app.because("Prepared", "SandboxesReady")
        app.sandbox_ns = (await app.get())["status"]["sandboxNamespace"]
        return done.stdout

    try:
        assert "get secret coder-auth" in await release(ingress=INGRESS)
        assert (await app.get())["spec"]["agents"] == AGENTS
        ingress = (await cluster.get("Ingress", "coder", namespace))["spec"]
        assert ingress["tls"] == [{"hosts": ["coder.example.com"], "secretName": "coder-tls"}]
        backend = ingress["rules"][0]["http"]["paths"][0]["backend"]["service"]
        service = await eventually(lambda: cluster.get("Service", backend["name"], namespace))
        assert backend["port"]["number"] == service["spec"]["ports"][0]["port"]
        database = await eventually(lambda: cluster.get("PersistentVolumeClaim", "coder-data", namespace))
        await (await app.sandbox(activeUntil=from_now(600))).sh("echo kept >/workspace/file")

        await release(spec=SPEC | {"agents": {"writer": {"model": "gpt-5.4"}}})
        assert list((await app.get())["spec"]["agents"]) == ["writer"]
        assert not await cluster.get("Ingress", "coder", namespace)

        removed = await asyncio.to_thread(run, "helm", "uninstall", "coder", "--namespace", namespace)
        assert removed.returncode == 0, removed.stderr
        # The operator takes the RoleBinding away once it has seen the app go.
        await eventually(lambda: cluster.get("RoleBinding", "threadyard", app.sandbox_ns), lambda found: not found)
        assert not await app.get()

        await release()
        kept = (await cluster.get("PersistentVolumeClaim", "coder-data", namespace))["metadata"]
        assert (kept["uid"], kept.get("deletionTimestamp")) == (database["metadata"]["uid"], None)
        read = await (await app.sandbox(activeUntil=from_now(600))).sh("cat /workspace/file")
        assert read.stdout == "kept\n"
    finally:
        await app.remove()
