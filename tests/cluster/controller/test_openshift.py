"""The chart's values for OpenShift, as the manual gives them. There is no OpenShift here, and two things stand in.

A webhook stands in for the restricted-v2 security context constraint. A second CoreDNS, with the namespace, label and
port of OpenShift's, stands in for its DNS.
"""

import base64
import contextlib
import json
import re
import ssl

import pytest
import yaml
from aiohttp import web

from tests.cluster.client import run
from tests.cluster.controller.release import SYSTEM
from tests.cluster.images import REGISTRY
from tests.cluster.waiting import eventually
from tests.manual import text_of

ASSIGNED = 1000680000
DNS_LABEL = {"dns.operator.openshift.io/daemonset-dns": "default"}
CORE = {"apiVersion": "v1"}


def constrained(pod):
    """Refuses a Pod that asks for an id, and gives any other the namespace's, with group 0."""
    contexts = [each.get("securityContext", {}) for each in (pod["spec"], *pod["spec"]["containers"])]
    if asked := [key for context in contexts for key in ("runAsUser", "runAsGroup", "fsGroup") if key in context]:
        return {"allowed": False, "status": {"code": 403, "message": f"{asked} must be in the namespace's range"}}
    ids = {"runAsUser": ASSIGNED, "runAsGroup": 0, "fsGroup": ASSIGNED}
    patch = [{"op": "add", "path": "/spec/securityContext", "value": contexts[0] | ids}]
    return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}


@contextlib.asynccontextmanager
async def standin_constraint(cluster, folder):
    """Yields the Pods that were sent to it. The native node's API server shares the test's loopback."""
    seen = []

    async def admit(request):
        review = await request.json()
        asked = review.pop("request")
        seen.append(asked["object"])
        return web.json_response(review | {"response": {"uid": asked["uid"]} | constrained(asked["object"])})

    key, certificate = folder / "key.pem", folder / "certificate.pem"
    subject = ("-subj", "/CN=standin", "-addext", "subjectAltName=IP:127.0.0.1")
    await run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    server = web.Application()
    server.router.add_post("/", admit)
    await (runner := web.AppRunner(server)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    authority = base64.b64encode(certificate.read_bytes()).decode()
    webhook = {
        "name": "constraint.test.threadyard.dev",
        "clientConfig": {"url": f"https://127.0.0.1:{runner.addresses[0][1]}/", "caBundle": authority},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    try:
        await cluster.apply(kind | {"metadata": {"name": "test-constraint"}, "webhooks": [webhook]})
        yield seen
    finally:
        await cluster.delete(kind["kind"], "test-constraint")
        await runner.cleanup()


@pytest.fixture
async def standin_dns(cluster):
    """The address of a Service on port 53, whose Pod listens on 5353 and knows one name."""
    named = {"metadata": {"name": "dns", "labels": DNS_LABEL}}
    container = {
        "name": "dns",
        "image": f"{REGISTRY}/coredns:1",
        "command": ["/coredns", "-conf", "/config/Corefile"],
        "volumeMounts": [{"name": "config", "mountPath": "/config"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "config", "configMap": {"name": "dns"}}]}
    corefile = ".:5353 {\n hosts {\n  198.51.100.7 known.test\n }\n}\n"
    service = {"selector": DNS_LABEL, "ports": [{"port": 53, "targetPort": 5353, "protocol": "UDP"}]}
    await cluster.apply(CORE | {"kind": "Namespace", "metadata": {"name": "openshift-dns"}})
    try:
        await eventually(lambda: cluster.get("ServiceAccount", "default", "openshift-dns"))
        await cluster.apply(CORE | named | {"kind": "ConfigMap", "data": {"Corefile": corefile}}, "openshift-dns")
        await cluster.apply(CORE | named | {"kind": "Pod", "spec": pod}, "openshift-dns")
        await cluster.ready("Pod", "dns", "openshift-dns")
        made = await cluster.apply(CORE | named | {"kind": "Service", "spec": service}, "openshift-dns")
        yield made["spec"]["clusterIP"]
    finally:
        await cluster.delete("Namespace", "openshift-dns")


@pytest.mark.slow
@pytest.mark.native
async def test_every_pod_runs_under_an_assigned_uid_and_sandboxes_reach_dns_on_its_own_port(
    cluster, operator, make_app, model_env, cluster_model, standin_dns, tmp_path
):
    section = text_of("install.md").partition("## OpenShift")[2]
    documented = yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
    values = await operator.values()
    try:
        async with standin_constraint(cluster, tmp_path) as seen:
            await operator.install(values | documented)
            await cluster.patch("ConfigMap", "threadyard-canary", SYSTEM, {"data": {"checkedAt": None}})
            app = await make_app(env=model_env)
            async with app.client() as client:
                command = f"id -u; touch note && timeout 5 nslookup -type=a known.test {standin_dns}"
                printed = (await cluster_model.bash(client, "t", command))["stdout"]
            assert (printed.split()[0], "198.51.100.7" in printed) == (str(ASSIGNED), True)
            await app.because("Configured", "ModelConfigured")
            await app.because("Usable", "SandboxImageUsable")
            record = await eventually(
                lambda: cluster.get("ConfigMap", "threadyard-canary", SYSTEM), lambda it: it["data"]["checkedAt"]
            )
            assert (record["data"]["verdict"], record["data"].get("trouble")) == ("enforced", None)
    finally:
        await operator.install(values)
    assert {pod["spec"]["containers"][0]["name"] for pod in seen} == {"operator", "probe", "runtime", "sandbox"}
    assert all(pod["spec"]["securityContext"]["runAsNonRoot"] and constrained(pod)["allowed"] for pod in seen)
