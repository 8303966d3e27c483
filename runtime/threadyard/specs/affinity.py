"""Affinity and topology spread for the runtime's Pods, spelled as Kubernetes spells them."""

from typing import Literal

from pydantic import ConfigDict, Field

from threadyard.specs.base import Spec, rule, rules
from threadyard.specs.selectors import LabelKey, LabelSelector, NodeSelectorTerm

# Every app may use these, whatever the caps.
TOPOLOGY_KEYS = ("kubernetes.io/hostname", "topology.kubernetes.io/zone")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class NodeSelector(Spec):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = Field(min_length=1, max_length=16)
    """A node must match one of these."""


class Weighted(Spec):
    weight: int = Field(ge=1, le=100)
    """How much this counts beside other preferences."""


class NodePreference(Weighted):
    preference: NodeSelectorTerm
    """The nodes that it is about."""


class NodeAffinity(Spec):
    required: NodeSelector | None = Field(None, alias=_REQUIRED)
    """The only nodes that may take a Pod."""
    preferred: tuple[NodePreference, ...] = Field((), alias=_PREFERRED, max_length=16)
    """The nodes that are tried first."""

    @property
    def keys(self) -> list[str]:
        required = self.required.node_selector_terms if self.required else ()
        terms = (*required, *(each.preference for each in self.preferred))
        return [requirement.key for term in terms for requirement in term.match_expressions]


# It has no namespaces and no namespaceSelector. The scheduler holds other Pods to a term too, so with those an author
# could keep other teams' Pods, or all sandboxes, off a node or a whole zone.
class PodAffinityTerm(Spec):
    label_selector: LabelSelector
    """The Pods that it is about, in the app's own namespace. The runtime's have the label threadyard.dev/app."""
    topology_key: LabelKey
    """The node label that says what is one place. The administrator must allow any but the hostname and the zone."""
    match_label_keys: tuple[LabelKey, ...] = Field((), max_length=16)
    """Labels in which those Pods must equal the new one, such as pod-template-hash."""


class PodPreference(Weighted):
    pod_affinity_term: PodAffinityTerm
    """The Pods and the place that it is about."""


class PodAffinity(Spec):
    required: tuple[PodAffinityTerm, ...] = Field((), alias=_REQUIRED, max_length=16)
    """Terms that must all be met."""
    preferred: tuple[PodPreference, ...] = Field((), alias=_PREFERRED, max_length=16)
    """Terms that are met where they can be."""

    @property
    def topology_keys(self) -> list[str]:
        return [term.topology_key for term in (*self.required, *(each.pod_affinity_term for each in self.preferred))]


class Affinity(Spec):
    node_affinity: NodeAffinity | None = None
    """The nodes to run on. The administrator must allow each key."""
    pod_affinity: PodAffinity | None = None
    """Pods of the app's own namespace to run near."""
    pod_anti_affinity: PodAffinity | None = None
    """Pods of the app's own namespace to run apart from."""


class SpreadConstraint(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'",
                "needs whenUnsatisfiable DoNotSchedule",
                "minDomains",
            )
        )
    )

    topology_key: LabelKey
    """The node label that says what is one place. The administrator must allow any but the hostname and the zone."""
    max_skew: int = Field(ge=1, le=1000)
    """The most by which two places' numbers of Pods may differ."""
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    """What becomes of a Pod that would pass that."""
    label_selector: LabelSelector | None = None
    """The Pods that are counted. Omitted: the runtime's, of one revision."""
    match_label_keys: tuple[LabelKey, ...] = Field((), max_length=16)
    """Labels in which those Pods must equal the new one."""
    min_domains: int | None = Field(None, ge=1, le=1000)
    """The fewest places to spread over."""
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    """Whether only nodes that the Pod selects are counted."""
    node_taints_policy: Literal["Honor", "Ignore"] | None = None
    """Whether only nodes whose taints the Pod tolerates are counted."""
