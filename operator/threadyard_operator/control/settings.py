"""The administrator's settings, which the chart renders into THREADYARD_OPERATOR as JSON."""

from threadyard.specs.base import Spec
from threadyard.specs.pod import Placement
from threadyard.specs.sandbox import Cidr, Quota
from threadyard.specs.units import Timeout


def is_listed(value: str, allowed: tuple[str, ...]) -> bool:
    """Whether one of the caps' lists allows a value."""
    return value in allowed or "*" in allowed


class Caps(Spec):
    """What an AgentApp's or SandboxThread's author may ask for. In the lists, * stands for any."""

    quota: Quota
    root: bool
    private_ranges: tuple[Cidr, ...]
    node_selector_keys: tuple[str, ...]
    toleration_keys: tuple[str, ...]
    priority_classes: tuple[str, ...]
    runtime_classes: tuple[str, ...]
    # These have defaults, since `helm upgrade --reuse-values` leaves out what an earlier chart did not have.
    service_namespaces: tuple[str, ...] = ()
    """Namespaces whose Pods sandbox.network.services may name."""
    csi_drivers: tuple[str, ...] = ()
    """CSI drivers whose inline volumes runtime.volumes may name."""
    block_drains: bool = False
    """Whether runtime.disruptionBudget may let no Pod be evicted."""


class DnsPods(Spec):
    """The cluster's resolver as a NetworkPolicy sees it: the Pods behind its Service, and their own port."""

    namespace: str = "kube-system"
    pod_label: str = "k8s-app=kube-dns"
    port: int = 53


class NetworkSettings(Spec):
    cluster_ranges: tuple[Cidr, ...]
    resolvers: tuple[Cidr, ...]
    dns: DnsPods = DnsPods()
    require_enforcement: bool
    canary_interval: Timeout


class ReaperSettings(Spec):
    dry_run: bool


class Settings(Spec):
    name: str
    """The name of the operator's Lease, and the prefix of its other objects."""
    namespace: str
    image: str
    egress_image: str
    any_address: str = "0.0.0.0"
    """What a Pod listens on, in the cluster's address family."""
    placement: Placement
    """The operator's own, which the canary shares."""
    cluster_assigns_ids: bool = False
    """Whether admission gives each Pod its UID and groups, as on OpenShift."""
    caps: Caps
    network: NetworkSettings
    reaper: ReaperSettings
