"""A large download through the egress proxy, beside the same sandbox fetching it straight from the same Pod."""

import secrets
import statistics
from datetime import timedelta
from pathlib import Path

from benchmarks.results import Ratio, Result
from benchmarks.sandboxes import zeros
from benchmarks.sandboxes.app import new_app
from benchmarks.sandboxes.cluster import DEBIAN, Cluster, is_true, until
from benchmarks.sandboxes.served import output_of
from threadyard.sandbox.protocol import Sandbox
from threadyard_operator.control.kinds import APPS, CONFIG_MAPS, PODS, SECRETS, SERVICES

_MEBIBYTES = 200
_ROUNDS = 11
_TARGET = 0.5


async def measure() -> list[Result]:
    async with Cluster.connect() as cluster, cluster.namespace() as namespace:
        listed, private = (f"{name}.{namespace}.svc.cluster.local" for name in ("listed", "private"))
        certificate, address = await _start_server(cluster, namespace, listed, private)
        urls = {
            "HTTPS": f"https://{listed}:8443",
            "HTTPS with a credential": f"https://{private}:8443",
            "plain HTTP": f"http://{listed}:8080",
        }
        network = {
            "hosts": [url.partition("//")[2] for url in urls.values()],
            "credentials": [{"host": f"{private}:8443", "valueFrom": {"name": "token", "key": "token"}}],
            "caBundle": certificate,
            "allowlist": [address],
        }
        async with new_app(cluster, DEBIAN) as app:
            token = SECRETS.manifest({"name": "token", "namespace": app.namespace}, stringData={"token": "unused"})
            await cluster.create(SECRETS, token)
            await cluster.patch(APPS, app.namespace, app.name, {"spec": {"sandbox": {"network": network}}})

            async def has_proxy() -> bool:
                return is_true(await cluster.get(APPS, app.namespace, app.name), "EgressProxyAvailable")

            await until("the egress proxy", has_proxy)
            async with app.provider.open("downloads", "downloads") as sandbox:
                return [await _compare(sandbox, name, url) for name, url in urls.items()]


async def _compare(sandbox: Sandbox, name: str, url: str) -> Ratio:
    rounds = [(await _speed(sandbox, url, ""), await _speed(sandbox, url, "*")) for _ in range(_ROUNDS)]
    proxied, direct = (statistics.median(speeds) for speeds in zip(*rounds, strict=True))
    return Ratio(f"{_MEBIBYTES} MiB through the proxy, {name}", proxied, "direct", direct, "MiB/s", _TARGET, True)


async def _speed(sandbox: Sandbox, url: str, not_proxied: str) -> float:
    command = f"curl -fsS --noproxy '{not_proxied}' -o /dev/null -w '%{{size_download}} %{{time_total}}' {url}"
    result = await sandbox.run(secrets.token_hex(8), command, timedelta(minutes=2))
    size, seconds = result.stdout.split()
    if result.exit_code or int(size) != _MEBIBYTES * 2**20:
        raise RuntimeError(f"{url} gave {size} bytes: {result.stderr}")
    return _MEBIBYTES / float(seconds)


async def _start_server(cluster: Cluster, namespace: str, *hosts: str) -> tuple[str, str]:
    """Returns its certificate and its address."""
    pem = await output_of(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-nodes", "-keyout", "-", "-subj", "/O=benchmark"),
        *("-addext", f"subjectAltName={','.join(f'DNS:{host}' for host in hosts)}"),
    )
    metadata = {"name": "zeros", "namespace": namespace, "labels": {"app": "zeros"}}
    container = {
        "name": "zeros",
        "image": DEBIAN,
        "command": ["python", "/zeros/zeros.py", "/zeros/server.pem", str(_MEBIBYTES)],
        "volumeMounts": [{"name": "zeros", "mountPath": "/zeros"}],
    }
    files = {"zeros.py": Path(zeros.__file__).read_text(), "server.pem": pem}  # noqa: ASYNC240
    await cluster.create(CONFIG_MAPS, CONFIG_MAPS.manifest(metadata, data=files))
    for host in hosts:
        named = metadata | {"name": host.partition(".")[0]}
        await cluster.create(
            SERVICES, SERVICES.manifest(named, spec={"clusterIP": "None", "selector": {"app": "zeros"}})
        )
    spec = {"containers": [container], "volumes": [{"name": "zeros", "configMap": {"name": "zeros"}}]}
    pod = await cluster.watch_until(PODS, await cluster.create(PODS, PODS.manifest(metadata, spec=spec)), "Running")
    return pem[pem.index("-----BEGIN CERTIFICATE") :], pod["status"]["podIP"]
