"""Name an app's egress proxy, and point a sandbox template at it."""

from typing import TypeVar

from yarl import URL

from threadyard.specs.sandbox import Network, SandboxTemplate
from threadyard_operator.control import labels
from threadyard_operator.control.drift import digest
from threadyard_operator.control.objects import App, Manifest

PORT, CONTROL_PORT = 3128, 3129
# The ConfigMap in a sandbox namespace that holds the CAs which its sandboxes trust.
TRUST, BUNDLE = "threadyard-trust", "ca-bundle.crt"
_TRUST_PATH = "/threadyard/trust"
# For the programs that take their CAs from no variable.
SETTINGS_FILES = {"wgetrc": f"ca_certificate = {_TRUST_PATH}/{BUNDLE}\n"}
# Few programs read SSL_CERT_FILE alone.
_CA_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "CONDA_SSL_VERIFY"),
)

T = TypeVar("T", bound=SandboxTemplate)


def name_of(app: App) -> str:
    # With the digest, it is not the name of an app called <name>-egress.
    return f"{app.name[:40].rstrip('-')}-egress-{digest(app.name)[:6]}"


def control_name_of(app: App) -> str:
    """The headless Service by which the runtime finds each of the proxy's Pods."""
    return f"{name_of(app)}-pods"


def control_url(app: App) -> str:
    return f"http://{control_name_of(app)}.{app.namespace}.svc:{CONTROL_PORT}"


def selector(app_name: str) -> dict[str, str]:
    return labels.OURS | {labels.EGRESS: app_name}


class ProxiedNetwork(Network):
    """A network with hosts, and where their proxy is. No author can write one."""

    app_namespace: str
    app_name: str
    address: str | None


def with_proxy(template: T, app: App, address: str | None) -> T:
    """The template that an app's sandboxes are made from."""
    if not template.network.hosts:
        return template
    proxied = ProxiedNetwork(**dict(template.network), app_namespace=app.namespace, app_name=app.name, address=address)
    return template.model_copy(update={"network": proxied})


def variables(network: Network) -> dict[str, str]:
    """What makes a sandbox's programs use the proxy. They do not depend on the hosts, which can thus change freely."""
    if not isinstance(network, ProxiedNetwork) or network.address is None:
        return {}
    # By address, since the sandbox may have no DNS.
    url = str(URL.build(scheme="http", host=network.address, port=PORT))
    services = (f".{each.namespace}.{suffix}" for each in network.services for suffix in ("svc", "svc.cluster.local"))
    ranges = (str(cidr if cidr.num_addresses > 1 else cidr[0]) for cidr in network.allowlist if cidr.version == 4)
    direct = ",".join(dict.fromkeys(["localhost", "127.0.0.1", "::1", *services, *ranges]))
    proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
    return (
        proxies
        | {name.upper(): value for name, value in proxies.items()}
        | dict.fromkeys(_CA_VARIABLES, f"{_TRUST_PATH}/{BUNDLE}")
        | {"NODE_USE_ENV_PROXY": "1", "SYSTEM_WGETRC": f"{_TRUST_PATH}/wgetrc"}
    )


def trust_mounts(network: Network) -> list[Manifest]:
    return [{"name": "trust", "mountPath": _TRUST_PATH, "readOnly": True}] if variables(network) else []


def trust_volumes(network: Network) -> list[Manifest]:
    # Optional, since the Pod may outlive the app's hosts, and a kubelet that restarts mounts every volume again.
    return [{"name": "trust", "configMap": {"name": TRUST, "optional": True}}] if variables(network) else []
