"""Label selectors, spelled as Kubernetes spells them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from threadyard.specs.base import Spec, rule, rules

_NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = f"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?{_NAME}$"
LabelKey = Annotated[str, Field(max_length=317, pattern=_KEY)]
LabelValue = Annotated[str, Field(max_length=63, pattern=f"^({_NAME})?$")]

_VALUES = rule(
    "(self.operator in ['Exists', 'DoesNotExist']) == (!has(self.values) || size(self.values) == 0)",
    "must be empty with Exists and DoesNotExist, and not with any other operator",
    "values",
)


class LabelRequirement(Spec):
    model_config = ConfigDict(json_schema_extra=rules(_VALUES))

    key: LabelKey
    """The label's key."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label is compared."""
    values: tuple[LabelValue, ...] = Field((), max_length=64)
    """What it is compared with."""


class LabelSelector(Spec):
    match_labels: dict[str, LabelValue] = Field(
        default_factory=dict,
        max_length=16,
        json_schema_extra=rules(
            rule(f"self.all(key, key.matches('{_KEY}'))", "each key must be a label's, such as example.com/team")
        ),
    )
    """Labels that must all be there."""
    match_expressions: tuple[LabelRequirement, ...] = Field((), max_length=16)
    """Requirements that must all be met."""


class NodeRequirement(Spec):
    model_config = ConfigDict(
        json_schema_extra=rules(
            _VALUES,
            rule(
                "!(self.operator in ['Gt', 'Lt']) || !has(self.values)"
                " || (size(self.values) == 1 && self.values[0].matches('^[0-9]{1,18}$'))",
                "must be one whole number with Gt and Lt",
                "values",
            ),
        )
    )

    key: LabelKey
    """The key of a node's label. The administrator must allow it."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    """How the label is compared."""
    values: tuple[LabelValue, ...] = Field((), max_length=64)
    """What it is compared with."""


class NodeSelectorTerm(Spec):
    match_expressions: tuple[NodeRequirement, ...] = Field(min_length=1, max_length=16)
    """Requirements that a node must all meet."""
