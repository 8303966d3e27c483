"""An app with hosts, from its AgentApp to packets. Every server is a Pod that these tests start.

The tests share one app and one sandbox, and those that change the app come last.
"""

import hashlib
import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cluster.apps import App, Sandbox, app_manifest, as_admin, new_namespace, shared_app, thread_manifest
from tests.cluster.client import ApiError, run
from tests.cluster.controller.release import SYSTEM
from tests.cluster.egress import origins
from tests.cluster.images import SANDBOX_IMAGE
from tests.cluster.waiting import eventually
from tests.egress.origin import GIT_TOKEN, GIT_USER

THREAD, AVAILABLE, PROXY = "egress", "EgressProxyAvailable", "threadyard.dev/egress=coder"
NO_PODS = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": {"hard": {"pods": "0"}}}


@pytest.fixture(scope="module")
def origin():
    async def start(cluster):
        namespace = await new_namespace(cluster)
        ca = await origins.start(cluster, namespace)
        address = (await cluster.get("Pod", "origin", namespace))["status"]["podIP"]
        files, git, closed = (f"{name}:8443" for name in origins.names(namespace))
        return SimpleNamespace(namespace=namespace, ca=ca, address=address, files=files, git=git, closed=closed)

    started = as_admin(start)
    yield started
    as_admin(lambda cluster: cluster.delete("Namespace", started.namespace))


def secret(token):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "git"}, "stringData": {"token": token}}


@pytest.fixture(scope="module")
def attach(origin, model_env):
    network = {
        "hosts": [origin.files, origin.git, origin.closed],
        "credentials": [{"host": origin.git, "username": GIT_USER, "valueFrom": {"name": "git", "key": "token"}}],
        "caBundle": origin.ca,
    }
    setup = f"curl -fsS https://{origin.files} >from-setup"
    with shared_app(env=model_env, sandbox={"image": SANDBOX_IMAGE, "network": network, "setup": setup}) as attach:
        as_admin(lambda cluster: cluster.apply(secret(GIT_TOKEN), attach(cluster).namespace))
        yield attach


@pytest.fixture
async def app(cluster, attach):
    return attach(cluster)


@pytest.fixture
async def sandbox(app, cluster_model):
    if not await app.cluster.list("SandboxThread", app.sandbox_ns):
        async with app.client() as client:
            await cluster_model.bash(client, THREAD, "true")
    return await app.sandbox_of(THREAD)


async def proxy_pod(app):
    [pod] = [
        it
        for it in await app.cluster.list("Pod", app.namespace, labels=PROXY)
        if "deletionTimestamp" not in it["metadata"]
    ]
    return pod


async def refresh_volumes(app):
    """The kubelet looks at a changed Secret within a minute or so, and at once when its Pod changes."""
    pod = (await proxy_pod(app))["metadata"]
    touched = {"metadata": {"annotations": {"test/touched": pod["resourceVersion"]}}}
    await app.cluster.patch("Pod", pod["name"], app.namespace, touched)


async def output(sandbox, script):
    return (await sandbox.sh(f"exec 2>&1; {script}", check=False)).stdout


def dials(address, port):
    return f"curl -s --noproxy '*' --connect-timeout 1 -o /dev/null {address}:{port}; echo $?"


async def test_setup_pip_git_and_python_work_with_no_set_up_and_the_token_is_nowhere_in_the_sandbox(
    app, sandbox, origin
):
    await refresh_volumes(app)
    await eventually(
        lambda: output(sandbox, f"git ls-remote https://{origin.git}/private.git"), lambda it: "main" in it
    )
    script = f"""
        cat from-setup; echo
        pip install -q --user --disable-pip-version-check --index-url https://{origin.files}/simple greeting
        python -c "import greeting, urllib.request as r; print(greeting.TEXT, r.urlopen('https://{origin.git}').read())"
        git clone -q https://{origin.git}/private.git && cat private/README
    """
    assert await output(sandbox, script) == "hello\nhello from pip b'hello'\nhello from git\n"

    everything = (
        "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find /workspace /tmp /run /threadyard -type f -exec cat {} +"
    )
    held = await output(sandbox, everything)
    pod = await app.cluster.get("Pod", (await sandbox.phase("Running"))["podName"], app.sandbox_ns)
    assert all(each in held for each in ("HTTPS_PROXY", "hello from git", "BEGIN CERTIFICATE"))
    assert not any(each in held + json.dumps(pod) for each in (GIT_TOKEN, "Basic ", "PRIVATE KEY"))


async def test_the_proxy_is_the_only_way_out_and_no_other_pod_may_use_it(cluster, app, sandbox, origin):
    proxy = (await proxy_pod(app))["status"]["podIP"]
    dns = (await cluster.list("Pod", "kube-system", labels="k8s-app=kube-dns"))[0]["status"]["podIP"]
    tried = [(proxy, 3128), (proxy, 3129), (origin.address, 8080), (dns, 53)]
    # 28 is a timeout: the packets were dropped.
    assert (await output(sandbox, "; ".join(dials(*each) for each in tried))).split() == ["0", "28", "28", "28"]
    lookup = f"RES_OPTIONS='timeout:1 attempts:1' getent hosts {origin.files.partition(':')[0]}. || echo none"
    assert await output(sandbox, lookup) == "none\n"

    asking = f"curl -s -o /dev/null -w '%{{http_code}}' threadyard.{SYSTEM}.svc:8081/sandboxes"
    stranger = await cluster.exec("origin", origin.namespace, "sh", "-c", f"{dials(proxy, 3128)}; {asking}")
    assert stranger.stdout.split() == ["28", "403"]


async def test_the_model_is_told_what_was_refused_and_the_log_names_the_thread(app, sandbox, origin, cluster_model):
    unlisted = f"unlisted.{origin.namespace}.svc.cluster.local"
    redirected = f"'https://{origin.files}/redirect?to=https://{unlisted}'"
    async with app.client() as client:
        command = f"curl -sL {redirected} https://{origin.closed} https://{origin.address}:8443; true"
        told = json.dumps(await cluster_model.bash(client, THREAD, command))
        assert "refused" not in json.dumps(await cluster_model.bash(client, THREAD, "true"))

    assert f"refused {unlisted}:443: it is not in sandbox.network.hosts" in told
    assert f"refused {origin.closed}: it resolves to a private address" in told
    assert f"refused {origin.address}:8443: only full hostnames" in told
    log = await app.cluster.logs((await proxy_pod(app))["metadata"]["name"], app.namespace)
    seen = {(line.get("event"), line.get("host"), line.get("thread")) for line in map(json.loads, log.splitlines())}
    assert {("connected", origin.files, THREAD), ("refused", origin.closed, THREAD)} <= seen


async def test_an_app_that_names_anothers_sandbox_namespace_gets_no_proxy_and_changes_no_ca(cluster, namespace, app):
    before = await cluster.get("ConfigMap", "threadyard-trust", app.sandbox_ns)
    sandbox = {"namespace": app.sandbox_ns, "network": {"hosts": ["a.example.com"]}}
    await cluster.apply(app_manifest("other", replicas=0, sandbox=sandbox), namespace)
    await App(cluster, "other", namespace).because("NamespaceNotOffered", "SandboxesReady")

    assert await cluster.list("Deployment", namespace, labels="threadyard.dev/egress") == []
    assert await cluster.get("ConfigMap", "threadyard-trust", app.sandbox_ns) == before
    await cluster.delete("AgentApp", "other", namespace)


@pytest.mark.slow
async def test_npm_works_with_no_set_up(app, sandbox, origin):
    # The sandbox image has no Node.js, so it gets this machine's.
    node, npm = Path(shutil.which("node")).resolve(), Path(shutil.which("npm")).resolve().parents[1]
    pod = (await sandbox.phase("Running"))["podName"]
    libraries = re.findall(r"/\S+/libstdc\+\+\S+", (await run("ldd", node)).stdout)
    members = [word for each in (node, npm, *map(Path, libraries)) for word in ("-C", each.parent, each.name)]
    copy = f'tar -chf - "$@" | kubectl exec -i -n {app.sandbox_ns} {pod} -- tar -xf - -C /tmp'
    await run("sh", "-c", copy, "sh", *members)
    install = f"npm/bin/npm-cli.js i -s --no-audit --no-update-notifier --registry https://{origin.git}/npm greeting"
    assert (
        await output(
            sandbox, f"cd /tmp; export LD_LIBRARY_PATH=/tmp; ./node {install}; ./node -p \"require('greeting')\""
        )
        == "hello from npm\n"
    )


async def test_rotation_and_a_changed_list_need_no_restart_and_with_the_proxy_down_nothing_gets_out(
    app, sandbox, origin
):
    before, first = await sandbox.phase("Running"), await proxy_pod(app)

    def fetch(url):
        return output(sandbox, f"curl -s --max-time 5 {url} || echo failed")

    await app.cluster.apply(secret("second"), app.namespace)
    # The header is Basic with robot:second.
    rotated = hashlib.sha256(b"Basic cm9ib3Q6c2Vjb25k").hexdigest()

    async def header():
        await refresh_volumes(app)
        return await fetch(f"https://{origin.git}/authorization")

    await eventually(header, lambda it: it == rotated)
    assert (await proxy_pod(app))["status"]["containerStatuses"] == first["status"]["containerStatuses"]

    plain = origin.files.replace("8443", "8080")
    # A mistake elsewhere in the same change must not keep the old hosts open.
    await app.change(sandbox={"setup": None, "network": {"hosts": [plain], "credentials": None, "caBundle": "ca.pem"}})
    assert "caBundle: it must hold certificates" in (await app.because("InvalidSpec", AVAILABLE))["message"]
    await eventually(lambda: fetch(f"http://{plain}"), lambda it: it == "hello")
    await eventually(lambda: fetch(f"https://{origin.git}"), lambda it: it == "failed\n")

    await app.change(sandbox={"network": {"caBundle": None}})
    await app.because("Available", AVAILABLE, timeout=180)

    await app.cluster.apply(NO_PODS, app.namespace)
    await eventually(lambda: app.cluster.get("ResourceQuota", "full", app.namespace), lambda it: it["status"]["hard"])
    await app.cluster.delete("Pod", (await proxy_pod(app))["metadata"]["name"], app.namespace, gracePeriodSeconds=1)
    await eventually(lambda: app.because("PodRefused"), lambda it: "The egress proxy is down" in it["message"])
    await eventually(lambda: fetch(f"http://{plain}"), lambda it: it == "failed\n")
    assert await output(sandbox, dials(origin.address, 8080)) == "28\n"
    await app.cluster.delete("ResourceQuota", "full", app.namespace)
    assert (await sandbox.phase("Running"))["containerId"] == before["containerId"]


async def test_services_are_reached_directly_and_an_app_with_no_hosts_has_no_proxy(cluster, app, sandbox, origin):
    services = [{"namespace": origin.namespace, "labels": {"app": "origin"}, "ports": [8080]}]
    await app.change(sandbox={"network": {"hosts": None, "credentials": None, "caBundle": None, "services": services}})

    name = f"closed.{origin.namespace}.svc"
    await eventually(lambda: output(sandbox, f"{dials(name, 8080)}; {dials(name, 8443)}"), lambda it: it == "0\n28\n")
    for kind in ("Deployment", "PodDisruptionBudget", "Pod", "NetworkPolicy"):
        await eventually(lambda kind=kind: cluster.list(kind, app.namespace, labels=PROXY), lambda left: left == [])
    assert "egressProxy" not in (await app.get())["status"]


async def test_setup_scripts_wait_for_the_proxy_and_do_not_fail_for_want_of_it(cluster, namespace, make_app, origin):
    await cluster.apply(NO_PODS, namespace)
    await eventually(lambda: cluster.get("ResourceQuota", "full", namespace), lambda it: it["status"]["hard"])
    network = {"hosts": [origin.files], "caBundle": origin.ca}
    template = {"image": SANDBOX_IMAGE, "network": network, "setup": f"curl -fsS https://{origin.files}", "warm": 1}
    app = await make_app(replicas=0, sandbox=template)
    sandbox = await app.sandbox()
    await eventually(lambda: sandbox.because("Starting"), lambda it: "waits for the egress proxy" in it["message"])
    assert await cluster.list("Pod", app.sandbox_ns) == []

    await cluster.delete("ResourceQuota", "full", namespace)
    await sandbox.phase("Running")


@pytest.mark.slow
async def test_deleting_the_cas_secret_replaces_the_ca(cluster, make_app, origin):
    credentials = [{"host": origin.git, "valueFrom": {"name": "git", "key": "token"}}]
    network = {"hosts": [origin.git], "credentials": credentials, "caBundle": origin.ca}
    app = await make_app(replicas=0, sandbox={"image": SANDBOX_IMAGE, "network": network})
    await cluster.apply(secret(GIT_TOKEN), app.namespace)
    sandbox = await Sandbox(cluster, "one", app.sandbox_ns).create()

    async def ca_when_it_works():
        return await output(sandbox, f"curl -fs https://{origin.git} >/dev/null && cat /threadyard/trust/ca.crt")

    first = await eventually(ca_when_it_works, timeout=120)
    [kept] = await cluster.list("Secret", app.namespace, labels=PROXY)
    await cluster.delete("Secret", kept["metadata"]["name"], app.namespace)
    await eventually(ca_when_it_works, lambda it: it and it != first, timeout=240)


SOURCE = {"name": "git", "key": "token"}


@pytest.mark.parametrize(
    ("network", "message"),
    [
        *(
            ({"hosts": [host]}, "must be a full hostname in lower case")
            for host in (
                "*",
                "*.com",
                "a.*.com",
                "10.0.0.1",
                "https://a.com",
                "A.com",
                "a.com:0",
                "a.com:65536",
                "a.com\n",
            )
        ),
        ({"mode": "allow", "hosts": ["a.com"]}, "needs mode deny"),
        ({"caBundle": "x"}, "needs hosts"),
        ({"hosts": ["*.a.com"], "credentials": [{"host": "*.a.com", "valueFrom": SOURCE}]}, "must be one host"),
        ({"hosts": ["a.com"], "credentials": [{"host": "b.com", "valueFrom": SOURCE}]}, "must also be in hosts"),
        ({"hosts": ["a.com:80"], "credentials": [{"host": "a.com:80", "valueFrom": SOURCE}]}, "only over HTTPS"),
        ({"hosts": ["a.com"], "credentials": [{"host": "a.com", "header": "Host", "valueFrom": SOURCE}]}, "can be set"),
        ({"services": [{"namespace": "a", "labels": {}}]}, "at least 1"),
    ],
)
async def test_a_mistake_is_refused_at_apply(cluster, network, message):
    path, manifest = await cluster.path("AgentApp", namespace="default"), app_manifest(sandbox={"network": network})
    with pytest.raises(ApiError, match=message):
        await cluster.request("POST", path, manifest, {"dryRun": "All"})


async def test_a_standalone_sandbox_cannot_name_hosts(cluster):
    path = await cluster.path("SandboxThread", namespace="default")
    with pytest.raises(ApiError, match="needs an AgentApp"):
        await cluster.request(
            "POST", path, thread_manifest("one", sandbox={"network": {"hosts": ["a.com"]}}), {"dryRun": "All"}
        )
