"""Deny rules that end in *, whose last part is a prefix. In an allow rule or a grant, * is an ordinary character."""

from collections.abc import Sequence

# No word, path or namespace holds this, so a rule's own * stays apart from one that marks a prefix.
_MARK = "\0"


def ending_in(rule: Sequence[str], prefix: str) -> tuple[str, ...]:
    """A rule with one more part, which is a prefix."""
    return (*rule, prefix + _MARK)


def prefix_of(part: str) -> str | None:
    """What a part of a rule must begin with, or None if it is matched whole."""
    return part.removesuffix(_MARK) if part.endswith(_MARK) else None


def denies(rule: Sequence[str], subject: Sequence[str]) -> bool:
    """Whether a subject's parts begin with a deny rule's."""
    return len(subject) >= len(rule) and all(
        given == part if (prefix := prefix_of(part)) is None else given.startswith(prefix)
        for part, given in zip(rule, subject, strict=False)
    )
