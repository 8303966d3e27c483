"""Build a sandbox's NetworkPolicy: no ingress, and the egress that its template names."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network

from threadyard.specs.sandbox import Network
from threadyard_operator.control import labels
from threadyard_operator.control.kinds import POLICIES, PVCS
from threadyard_operator.control.objects import Manifest, Pvc
from threadyard_operator.control.settings import Settings, is_listed
from threadyard_operator.network import proxy

Range = IPv4Network | IPv6Network

_EVERYWHERE = (ip_network("0.0.0.0/0"), ip_network("::/0"))
_NOT_PUBLIC = tuple(
    ip_network(text)
    for text in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15", "fc00::/7", "fec0::/10"),
        # Link-local, where clouds serve instance credentials, and Azure's and Oracle's other host addresses.
        *("169.254.0.0/16", "fe80::/10", "168.63.129.16/32", "192.0.0.0/24"),
        # Unspecified, loopback, multicast and reserved.
        *("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/4", "240.0.0.0/4", "ff00::/8"),
        # IPv6 that can carry a private IPv4 address: mapped and NAT64, Teredo, 6to4.
        *("::/8", "2001::/32", "2002::/16"),
    )
)


def _within(inner: Range, outer: Range) -> bool:
    # Two CIDR ranges are nested or apart, so an overlap and the prefix lengths decide it.
    return inner.version == outer.version and inner.overlaps(outer) and inner.prefixlen >= outer.prefixlen


def closed_ranges(settings: Settings) -> tuple[Range, ...]:
    return (*_NOT_PUBLIC, *settings.network.cluster_ranges)


def may_reach(wanted: Range, settings: Settings) -> bool:
    """Whether an allowlist may hold this range: each part of it that is not public must be opened by the caps."""
    for closed in closed_ranges(settings):
        common = wanted if _within(wanted, closed) else closed if _within(closed, wanted) else None
        if common and not any(_within(common, opened) for opened in settings.caps.private_ranges):
            return False
    return True


def public_peers(excluded: Iterable[Range]) -> list[Manifest]:
    excluded = list(dict.fromkeys(excluded))
    return [
        {"ipBlock": {"cidr": str(block), "except": [str(hole) for hole in excluded if _within(hole, block)]}}
        for block in _EVERYWHERE
        if block not in excluded
    ]


def egress(network: Network, settings: Settings) -> list[Manifest]:
    if network.mode == "allow":
        peers = public_peers([*closed_ranges(settings), *network.denylist])
    else:
        # Filtered here as well as refused, so that a cap that is tightened reaches the sandboxes that run.
        peers = [{"ipBlock": {"cidr": str(cidr)}} for cidr in network.allowlist if may_reach(cidr, settings)]
    # A rule with no peers would admit everything.
    rules: list[Manifest] = [{"to": peers}] if peers else []
    if isinstance(network, proxy.ProxiedNetwork):
        rules.append({"to": [pods(network.app_namespace, proxy.selector(network.app_name))], "ports": tcp(proxy.PORT)})
    return rules + service_rules(network, settings) + (dns_rules(settings) if network.reaches_dns else [])


def pods(namespace: str, pod_labels: dict[str, str]) -> Manifest:
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "podSelector": {"matchLabels": pod_labels},
    }


def tcp(*ports: int) -> list[Manifest]:
    return [{"protocol": "TCP", "port": port} for port in ports]


def service_rules(network: Network, settings: Settings) -> list[Manifest]:
    return [
        {"to": [pods(each.namespace, each.labels)]} | ({"ports": tcp(*each.ports)} if each.ports else {})
        for each in network.services
        if is_listed(each.namespace, settings.caps.service_namespaces)
    ]


def dns_rules(settings: Settings) -> list[Manifest]:
    dns = settings.network.dns
    key, _, value = dns.pod_label.partition("=")
    peers: dict[int, list[Manifest]] = {dns.port: [pods(dns.namespace, {key: value})]}
    for cidr in settings.network.resolvers:
        peers.setdefault(53, []).append({"ipBlock": {"cidr": str(cidr)}})
    return [
        {"to": to, "ports": [{"protocol": protocol, "port": port} for protocol in ("UDP", "TCP")]}
        for port, to in peers.items()
    ]


def policy_spec(pod_labels: dict[str, str], egress: list[Manifest], ingress: list[Manifest] | None = None) -> Manifest:
    """A policy's spec. Empty lists are stated, so that applying it takes out a rule that was added by hand."""
    return {
        "podSelector": {"matchLabels": pod_labels} if pod_labels else {},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": ingress or [],
        "egress": egress,
    }


def policy(pvc: Pvc, network: Network, settings: Settings) -> Manifest:
    member = {labels.SET: pvc.name}
    metadata = {"name": pvc.name, "namespace": pvc.namespace, "labels": labels.OURS | member}
    return POLICIES.manifest(
        metadata | {"ownerReferences": PVCS.owner(pvc)}, spec=policy_spec(member, egress(network, settings))
    )
