"""The egress tests' server, as a Pod with three names."""

from pathlib import Path

from tests.cluster.images import SANDBOX_IMAGE
from tests.egress import certificates, origin


def names(namespace):
    """Two lead to the Pod's own address, which the test cluster's caps open, and the last to a Service's."""
    return [f"{name}.{namespace}.svc.cluster.local" for name in ("files", "git", "closed")]


async def start(cluster, namespace):
    """Start the Pod `origin`, and return the certificate of its CA."""
    ca, server = certificates.issue(*names(namespace))
    container = {
        "name": "origin",
        "image": SANDBOX_IMAGE,
        "command": ["python", "/origin/origin.py", "/origin/server.pem"],
        "volumeMounts": [{"name": "origin", "mountPath": "/origin"}],
        "readinessProbe": {"tcpSocket": {"port": 8443}, "periodSeconds": 1},
    }
    pod = {"containers": [container], "volumes": [{"name": "origin", "configMap": {"name": "origin"}}]}
    service = {"selector": {"app": "origin"}, "ports": [{"name": f"p{port}", "port": port} for port in (8080, 8443)]}
    for kind, name, fields in (
        ("ConfigMap", "origin", {"data": {"origin.py": Path(origin.__file__).read_text(), "server.pem": server}}),
        ("Pod", "origin", {"spec": pod | {"terminationGracePeriodSeconds": 0}}),
        ("Service", "files", {"spec": service | {"clusterIP": "None"}}),
        ("Service", "git", {"spec": service | {"clusterIP": "None"}}),
        ("Service", "closed", {"spec": service}),
    ):
        metadata = {"name": name, "labels": {"app": "origin"}}
        await cluster.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}, namespace)
    await cluster.ready("Pod", "origin", namespace)
    return ca
