"""The conditions that browsing takes, one class for each field."""

import operator
from datetime import UTC, date, datetime, time
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement

from threadyard.memory.records import Name, Status, column, under
from threadyard.specs.base import Spec
from threadyard.specs.memory import MemoryKind
from threadyard.storage.folding import without_case

Condition = ColumnElement[bool]
_DAY = 86_400
_COMPARISONS = {
    "eq": operator.eq,
    "neq": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}


class _OneOf(Spec):
    field: str
    op: Literal["in", "notIn"]
    values: tuple[str, ...]

    def condition(self) -> Condition:
        among = column[self.field].in_(self.values)
        return among if self.op == "in" else ~among


class StatusFilter(_OneOf):
    field: Literal["status"]
    values: tuple[Status, ...] = Field(min_length=1, max_length=8)


class KindFilter(_OneOf):
    field: Literal["kind"]
    values: tuple[MemoryKind, ...] = Field(min_length=1, max_length=8)


class ContentFilter(Spec):
    field: Literal["content"]
    op: Literal["contains", "notContains", "equals", "notEquals", "startsWith", "endsWith"]
    value: Name = Field(max_length=1000)

    def condition(self) -> Condition:
        value, text = without_case(self.value), column.folded
        return {
            "contains": text.contains(value, autoescape=True),
            "notContains": ~text.contains(value, autoescape=True),
            "equals": text == value,
            "notEquals": text != value,
            "startsWith": text.startswith(value, autoescape=True),
            "endsWith": text.endswith(value, autoescape=True),
        }[self.op]


class NamespaceFilter(Spec):
    field: Literal["namespace"]
    op: Literal["equals", "startsWith"]
    value: Name

    def condition(self) -> Condition:
        return column.namespace == self.value if self.op == "equals" else under(self.value)


class _Range(Spec):
    """`to` is the inclusive end, for the operator that has one."""

    op: str
    to: object = None

    @model_validator(mode="after")
    def _has_its_end(self) -> Self:
        if self.op.startswith("between") != (self.to is not None):
            raise ValueError("`to` goes with between and betweenDays, and no other")
        return self


class ConfidenceFilter(_Range):
    field: Literal["confidence"]
    op: Literal["eq", "neq", "gt", "gte", "lt", "lte", "between"]
    value: float = Field(ge=0, le=1)
    to: float | None = Field(None, ge=0, le=1)

    def condition(self) -> Condition:
        if self.to is not None:
            return column.confidence.between(self.value, self.to)
        compared: Condition = _COMPARISONS[self.op](column.confidence, self.value)
        return compared


class DayFilter(_Range):
    field: Literal["updatedAt"]
    op: Literal["onDay", "beforeDay", "afterDay", "betweenDays"]
    value: date
    to: date | None = None

    def condition(self) -> Condition:
        start, last = (datetime.combine(day, time(), UTC).timestamp() for day in (self.value, self.to or self.value))
        before, after = column.updated_at < start, column.updated_at >= last + _DAY
        return {"beforeDay": before, "afterDay": after}.get(self.op, ~before & ~after)


Filter = Annotated[
    StatusFilter | KindFilter | ContentFilter | NamespaceFilter | ConfidenceFilter | DayFilter,
    Field(discriminator="field"),
]
