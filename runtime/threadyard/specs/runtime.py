"""An AgentApp's `runtime`: how the Pods that serve its API are run and guarded."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from threadyard.specs.affinity import Affinity, SpreadConstraint
from threadyard.specs.base import JsonObject, Spec, keyed_by, rule, rules
from threadyard.specs.deployed import DRAIN_TIMEOUT
from threadyard.specs.pod import Placement, Resources
from threadyard.specs.sandbox import Cidr
from threadyard.specs.selectors import LabelSelector
from threadyard.specs.units import Duration
from threadyard.specs.volumes import PodVolume, RelativePath, VolumeMount

Id = Annotated[int, Field(ge=0, le=2**31 - 1)]
PodCount = Annotated[
    int | str,
    WithJsonSchema(
        {
            "x-kubernetes-int-or-string": True,
            "maxLength": 4,
            **rules(
                rule(
                    "type(self) == int ? self >= 0 && self <= 1000 : self.matches('^(100|[1-9]?[0-9])%$')",
                    "must be a number of Pods up to 1000, or a percentage such as 50%",
                )
            ),
        }
    ),
]
# Those of the baseline Pod Security Standard. The others reach into the node.
Capability = Literal[
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
]


class Probe(Spec):
    initial_delay_seconds: int | None = Field(None, ge=0, le=86_400)
    """Seconds before the first try."""
    period_seconds: int | None = Field(None, ge=1, le=86_400)
    """Seconds between tries."""
    timeout_seconds: int | None = Field(None, ge=1, le=86_400)
    """Seconds that a try may take. Omitted: 5."""
    failure_threshold: int | None = Field(None, ge=1, le=86_400)
    """How many tries in a row must fail."""
    success_threshold: int | None = Field(None, ge=1, le=86_400)
    """How many tries in a row must succeed after a failure. Only the readiness probe takes more than 1."""


def _one_success() -> JsonObject:
    return rules(rule("self.?successThreshold.orValue(1) == 1", "must be 1 for this probe", "successThreshold"))


class DisruptionBudget(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!(has(self.minAvailable) && has(self.maxUnavailable))", "set minAvailable or maxUnavailable, not both"
            )
        )
    )

    enabled: bool = True
    """False: the app has no PodDisruptionBudget, so that you can bring your own."""
    min_available: PodCount | None = None
    """The Pods that an eviction must leave. If that is all, one may go even so, without caps.blockDrains."""
    max_unavailable: PodCount | None = None
    """The Pods that may be missing after an eviction. Omitted, with no minAvailable: 1."""
    unhealthy_pod_eviction_policy: Literal["AlwaysAllow", "IfHealthyBudget"] = "AlwaysAllow"
    """Whether a Pod that is not ready may be evicted whatever the budget."""


class Capabilities(Spec):
    add: tuple[Capability, ...] = Field((), max_length=16)
    """Capabilities to keep. The administrator must allow it."""
    drop: tuple[Literal["ALL"], ...] = Field((), max_length=1)
    """All others are dropped, whether or not this says so."""


class Profile(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "(self.type == 'Localhost') == has(self.localhostProfile)",
                "goes with type Localhost, which needs it",
                "localhostProfile",
            )
        )
    )

    type: Literal["RuntimeDefault", "Localhost"]
    """The container runtime's profile, or one on the node. The administrator must allow Localhost."""
    localhost_profile: RelativePath | None = None
    """The profile on the node."""


class SecurityContext(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!self.?runAsNonRoot.orValue(false) || self.?runAsUser.orValue(1) != 0",
                "cannot be true with runAsUser 0",
                "runAsNonRoot",
            )
        )
    )

    run_as_user: Id | None = None
    """The runtime's UID. The administrator must allow 0. Omitted: 1000."""
    run_as_group: Id | None = None
    """Its GID. Omitted: 1000."""
    run_as_non_root: bool | None = None
    """Whether the kubelet refuses UID 0. The administrator must allow false. Omitted: true, unless runAsUser is 0."""
    fs_group: Id | None = None
    """The group of the volumes' files. Omitted: runAsGroup."""
    fs_group_change_policy: Literal["Always", "OnRootMismatch"] | None = None
    """When the volumes' files are given to that group. Omitted: Always with runAsUser, and else OnRootMismatch."""
    supplemental_groups: tuple[Id, ...] = Field((), max_length=64)
    """More groups that the runtime is in."""
    seccomp_profile: Profile | None = None
    """The system calls that it may make. Omitted: RuntimeDefault."""
    app_armor_profile: Profile | None = None
    """Its AppArmor profile. Omitted: the node's default."""
    read_only_root_filesystem: bool | None = None
    """Whether only its volumes are writable. Omitted: true."""
    allow_privilege_escalation: bool | None = None
    """True lets setuid programs gain privileges. The administrator must allow it. Omitted: false."""
    capabilities: Capabilities | None = None
    """Its Linux capabilities. Omitted: none."""
    privileged: Literal[False] | None = None
    """Only false is taken."""


class IpBlock(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!has(self.except) || self.except.all(hole, isCIDR(self.cidr) && hole != self.cidr"
                " && (isCIDR(hole) ? cidr(self.cidr).containsCIDR(hole) : cidr(self.cidr).containsIP(hole)))",
                "each must be a part of cidr",
                "except",
            )
        )
    )

    cidr: Cidr
    """A range of addresses."""
    holes: tuple[Cidr, ...] = Field((), alias="except", max_length=32)
    """Parts of it that are left out."""


class Peer(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "has(self.ipBlock) != (has(self.podSelector) || has(self.namespaceSelector))",
                "set podSelector, namespaceSelector or both; or else ipBlock alone",
            )
        )
    )

    pod_selector: LabelSelector | None = None
    """Pods, of the app's own namespace unless namespaceSelector is set too. {} is all of them."""
    namespace_selector: LabelSelector | None = None
    """Namespaces, each of which has the label kubernetes.io/metadata.name. {} is all of them."""
    ip_block: IpBlock | None = None
    """Addresses outside the cluster, such as a load balancer's."""


class NetworkPolicy(Spec):
    api_from: tuple[Peer, ...] = Field((), alias="from", max_length=64)
    """Who may reach the API, beside the app's own replicas. Omitted or empty: nobody."""
    metrics_from: tuple[Peer, ...] = Field((), max_length=64)
    """Who may reach the metrics. Omitted or empty: nobody."""


def _no_reserved_keys() -> JsonObject:
    check = "self.all(key, !key.startsWith('threadyard.dev/') && key != 'app.kubernetes.io/managed-by')"
    return rules(rule(check, "threadyard.dev/* and app.kubernetes.io/managed-by are the operator's"))


class Runtime(Placement):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!has(self.volumeMounts) || self.volumeMounts.all(mount,"
                " has(self.volumes) && self.volumes.exists(volume, volume.name == mount.name))",
                "each must name one of runtime.volumes",
                "volumeMounts",
            )
        )
    )

    resources: Resources = Resources()
    """The Pods' requests and limits. Each omitted amount gets its own default: requests of 100m and 256Mi, and a memory
    limit of 1Gi.
    """
    labels: dict[str, str] = Field(default_factory=dict, max_length=64, json_schema_extra=_no_reserved_keys())
    """Labels for the runtime's Pods."""
    annotations: dict[str, str] = Field(default_factory=dict, max_length=64, json_schema_extra=_no_reserved_keys())
    """Annotations for the runtime's Pods."""
    service_account_annotations: dict[str, str] = Field(
        default_factory=dict, max_length=64, json_schema_extra=_no_reserved_keys()
    )
    """Annotations for the runtime's ServiceAccount, as workload identity needs."""
    drain_timeout: Duration = DRAIN_TIMEOUT
    """How long a Pod that is stopping has to finish its runs or hand them over."""
    startup_probe: Probe | None = Field(None, json_schema_extra=_one_success())
    """The timing of the probe that waits for a start. Omitted: every second, up to 180 failures."""
    readiness_probe: Probe | None = None
    """The timing of the probe that takes a Pod out of the Service. Omitted: every 2 seconds, up to 3 failures."""
    liveness_probe: Probe | None = Field(None, json_schema_extra=_one_success())
    """The timing of the probe that restarts the runtime. Omitted: every 10 seconds, up to 6 failures."""
    disruption_budget: DisruptionBudget | None = None
    """How many Pods may be evicted at once. Omitted: one."""
    security_context: SecurityContext | None = None
    """The fields of a Pod's and a container's securityContext, together. Each omitted one keeps its default."""
    volumes: tuple[PodVolume, ...] = Field((), max_length=16, json_schema_extra=keyed_by("name"))
    """More volumes for the runtime's Pods. No sandbox sees them."""
    volume_mounts: tuple[VolumeMount, ...] = Field((), max_length=32, json_schema_extra=keyed_by("mountPath"))
    """Where those volumes appear."""
    affinity: Affinity | None = None
    """The nodes to run on, and the Pods to run near or apart from."""
    topology_spread_constraints: tuple[SpreadConstraint, ...] | None = Field(
        None,
        max_length=8,
        json_schema_extra=keyed_by("topologyKey")
        | {"x-kubernetes-list-map-keys": ["topologyKey", "whenUnsatisfiable"]},
    )
    """How the Pods are spread. Omitted, on Postgres: over nodes and zones, where they can be."""
    network_policy: NetworkPolicy | None = None
    """Who may connect to the runtime's Pods. A change applies at once. Omitted: the operator makes no policy."""

    @property
    def has_claim(self) -> bool:
        return any(volume.persistent_volume_claim for volume in self.volumes)
