"""The cluster does what the other tests rely on. On the native node, this proves the stand-ins."""

import asyncio
import urllib.request

import pytest

from tests.cluster.images import BUSYBOX_IMAGE, SANDBOX_IMAGE
from tests.cluster.waiting import eventually

SERVE = "echo hello >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"
TO_DNS = {
    "to": [
        {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}},
            "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}},
        }
    ],
    "ports": [{"port": 53, "protocol": "UDP"}],
}


def manifest(api_version, kind, name, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": {"name": name}}, "spec": spec}


def pod(name, script=SERVE, container=None, **spec):
    main = {"name": "main", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script]} | (container or {})
    return manifest("v1", "Pod", name, {"terminationGracePeriodSeconds": 1, "containers": [main], **spec})


def policy(name, direction, *rules):
    spec = {"podSelector": {"matchLabels": {"name": name}}, "policyTypes": [direction], direction.lower(): list(rules)}
    return manifest("networking.k8s.io/v1", "NetworkPolicy", name, spec)


class Scene:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace

    async def apply(self, item):
        await self.cluster.apply(item, self.namespace)

    async def start(self, item):
        await self.apply(item)
        return (await self.cluster.ready("Pod", item["metadata"]["name"], self.namespace))["status"]["podIP"]

    async def start_server(self):
        probe = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
        ports = [{"name": "web", "containerPort": 8080}]
        return await self.start(pod("server", container={"ports": ports, "readinessProbe": probe}))

    async def sh(self, name, script):
        return await self.cluster.exec(name, self.namespace, "sh", "-c", script, check=False)

    async def expect(self, name, script, *, works):
        await eventually(lambda: self.sh(name, script), lambda done: (done.returncode == 0) == works)

    async def start_on_volume(self, name, **security):
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        await self.apply(manifest("v1", "PersistentVolumeClaim", "data", claim))
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
        mounts = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
        await self.start(pod(name, container=mounts, volumes=volumes, securityContext={"runAsUser": 1000, **security}))


def fetch(address):
    return f"timeout 2 wget -q -O - http://{address}:8080/"


@pytest.fixture
def scene(cluster, namespace):
    return Scene(cluster, namespace)


@pytest.fixture
async def server(scene):
    """The address of a Pod "server", which a Pod "client" has been seen to reach."""
    address, _ = await asyncio.gather(scene.start_server(), scene.start(pod("client")))
    await scene.expect("client", fetch(address), works=True)
    return address


async def test_an_ingress_policy_blocks_and_admits_packets(scene, server):
    await scene.apply(policy("server", "Ingress"))
    await scene.expect("client", fetch(server), works=False)

    client = [{"podSelector": {"matchLabels": {"name": "client"}}}]
    await scene.apply(policy("server", "Ingress", {"from": client, "ports": [{"port": "web"}]}))
    await scene.expect("client", fetch(server), works=True)

    await scene.apply(policy("server", "Ingress", {"from": client, "ports": [{"port": 8081}]}))
    await scene.expect("client", fetch(server), works=False)


async def test_an_address_block_admits_all_but_its_exceptions(scene, server):
    def everywhere_but(*holes):
        overlapping = ["198.18.0.0/15", *(f"198.18.{n}.0/24" for n in range(200))]
        blocks = [{"cidr": "0.0.0.0/0", "except": [*overlapping, *holes]}, {"cidr": "::/0", "except": ["fc00::/7"]}]
        return policy("client", "Egress", {"to": [{"ipBlock": block} for block in blocks]})

    await scene.apply(everywhere_but(f"{server}/32"))
    await scene.expect("client", fetch(server), works=False)

    await scene.apply(everywhere_but())
    await scene.expect("client", fetch(server), works=True)


async def test_names_resolve_through_the_dns_pod_only_where_policy_allows(scene):
    lookup = "timeout 2 nslookup -type=a kubernetes.default.svc.cluster.local"
    await scene.apply(policy("client", "Egress", TO_DNS))
    await scene.start(pod("client"))
    await scene.expect("client", lookup, works=True)

    await scene.apply(policy("client", "Egress"))
    await scene.expect("client", lookup, works=False)


async def test_a_pod_reaches_the_api_server_through_its_service(scene):
    ask = """python - <<'END'
import pathlib, ssl, urllib.request
account = pathlib.Path("/var/run/secrets/kubernetes.io/serviceaccount")
headers = {"Authorization": "Bearer " + (account / "token").read_text()}
request = urllib.request.Request("https://kubernetes.default.svc/api", headers=headers)
print(urllib.request.urlopen(request, context=ssl.create_default_context(cafile=account / "ca.crt")).status)
END"""
    await scene.start(pod("client", "sleep 600", {"image": SANDBOX_IMAGE}))
    done = await scene.sh("client", ask)
    assert done.stdout == "200\n", done.stderr


async def test_a_service_is_reached_through_a_forwarded_port(cluster, namespace, scene):
    await scene.apply(manifest("v1", "Service", "web", {"selector": {"name": "server"}, "ports": [{"port": 8080}]}))
    await scene.start_server()
    async with cluster.port_forward("service/web", namespace, 8080) as url:
        with urllib.request.urlopen(url) as response:
            assert response.read() == b"hello\n"


@pytest.mark.native
async def test_a_volume_starts_root_owned_opens_to_its_fs_group_and_goes_with_its_claim(cluster, namespace, scene):
    await scene.start_on_volume("stranger")
    done = await scene.sh("stranger", "stat -c %u:%g /data; ls /data; touch /data/file")
    assert done.stdout.split() == ["0:0", "lost+found"]
    assert "Permission denied" in done.stderr
    await cluster.kubectl("delete", "pod", "stranger", "--namespace", namespace)

    await scene.start_on_volume("member", fsGroup=1000, fsGroupChangePolicy="OnRootMismatch")
    assert (await scene.sh("member", "touch /data/file && stat -c %u:%g /data/file")).stdout == "1000:1000\n"

    volume = (await cluster.get("PersistentVolumeClaim", "data", namespace))["spec"]["volumeName"]
    await cluster.delete("Pod", "member", namespace)
    await cluster.delete("PersistentVolumeClaim", "data", namespace)
    await eventually(lambda: cluster.get("PersistentVolume", volume), lambda item: item is None)


@pytest.mark.native
async def test_a_pods_very_first_connection_follows_its_policy(cluster, namespace, scene):
    server = await scene.start_server()
    await scene.apply(policy("confined", "Egress"))
    for name in ("confined", "free"):
        await scene.start(pod(name, f"{fetch(server)} || echo blocked; sleep 600"))

    assert "blocked" in await eventually(lambda: cluster.logs("confined", namespace), lambda log: "\n" in log)
    assert await cluster.logs("free", namespace) == "hello\n"


@pytest.mark.native
async def test_enforcement_can_be_switched_off_and_on(cluster, scene, server):
    await scene.apply(policy("client", "Egress"))
    await scene.expect("client", fetch(server), works=False)
    async with cluster.policies_unenforced():
        assert (await scene.sh("client", fetch(server))).stdout == "hello\n"
    assert (await scene.sh("client", fetch(server))).returncode != 0


@pytest.mark.native
@pytest.mark.slow
async def test_the_stand_ins_outlive_a_restart_of_the_api_server(cluster, scene, server):
    await cluster.restart_api_server()

    await scene.start_on_volume("later")
    await scene.expect("later", fetch(server), works=True)
    await scene.apply(policy("later", "Egress"))
    await scene.expect("later", fetch(server), works=False)
