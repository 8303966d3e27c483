"""Warn of a model's name that is deprecated or looks misspelt. No name is refused: new models outrun any list.

The names are a copy of the pinned SDKs' lists, which `make models` renews. So no provider's package is needed here.
"""

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

# Who else's models a provider serves under their own names. A gateway is reached as `openai`.
_RESOLD = {
    "openai": ("anthropic", "google"),
    "azure": ("openai",),
    "vertex": ("google", "anthropic"),
    "openrouter": ("openai", "anthropic", "google"),
}
# Whose spelling holds, if not the provider's own. On Azure a name is a deployment's, which its owner chose.
_SPELLED_BY = {"vertex": ("google", "anthropic")}
# What may stand before a name without making it another model.
_PREFIXES = {
    "bedrock": r"(us|us-gov|eu|apac|au|jp|ca|in|global)\.",
    "google": "models/",
    "vertex": "(publishers/[a-z]+/)?models/",
}


def warning_for(model: str, provider: str) -> str | None:
    """What to tell the author of an app that names this model, if anything."""
    prefix, name = _split(model, provider)
    if deprecation := _deprecation(name, provider):
        return f"The model {model} {deprecation}. Name a current model."
    known = [each for lister in _SPELLED_BY.get(provider, (provider,)) for each in _listing(lister)]
    if name in known or (meant := _meant(name, known)) is None:
        return None
    if provider == "vertex":
        meant = re.sub(r"-(\d{8})$", r"@\1", meant)
    also = f" That one {deprecation}." if (deprecation := _deprecation(meant.replace("@", "-"), provider)) else ""
    return f"The model {model} is not a known one, and is used as written. Did you mean {prefix}{meant}?{also}"


def _split(model: str, provider: str) -> tuple[str, str]:
    """A prefix, and the name as the lists have it."""
    prefix = match[0] if (match := re.match(_PREFIXES.get(provider, ""), model)) else ""
    name = model.removeprefix(prefix)
    # Vertex puts an @ before the date of a Claude model.
    return prefix, name.replace("@", "-") if provider == "vertex" else name


def _deprecation(name: str, provider: str) -> str | None:
    for lister in (provider, *_RESOLD.get(provider, ())):
        is_resold = lister != provider
        status = _listing(lister).get(_at_maker(name, lister) if is_resold else name, "current")
        if status != "current":
            # A reseller may keep a model for longer than its maker does.
            said = f"is deprecated by its maker ({lister})" if is_resold else "is deprecated"
            return said if status == "deprecated" else f"{said}, with a shutdown date of {status}"
    return None


def _at_maker(name: str, maker: str) -> str:
    """Gateways write `maker/name`, and some write Claude's versions with a dot."""
    name = name.removeprefix(f"{maker}/")
    return name.replace(".", "-") if maker == "anthropic" else name


def _meant(name: str, known: list[str]) -> str | None:
    """The known name that is one typo away from this one. Other digits make another version, and no slip."""
    digits, words = _digits(name), _words(name)
    candidates = [(each, _words(each)) for each in known if _digits(each) == digits]
    same = (each for each, theirs in candidates if sorted(theirs) == sorted(words))
    close = (each for each, theirs in candidates if _within_one_slip("".join(words), "".join(theirs)))
    return next(same, None) or next(close, None)


def _digits(name: str) -> list[str]:
    return re.findall(r"\d", name)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d", name.lower())


def _within_one_slip(one: str, other: str) -> bool:
    """Whether they differ by no more than a letter added, dropped, changed, or swapped with the next."""
    at = next((index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), None)
    if at is None:
        return abs(len(one) - len(other)) <= 1
    a, b = one[at:], other[at:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]


@cache
def _listing(provider: str) -> Mapping[str, str]:
    """By name: "current", "deprecated", or the date of the shutdown."""
    known = json.loads(files("threadyard.specs").joinpath("known_models.json").read_bytes())
    # Bedrock lists a model once for each region. If any of those is deprecated, that one comes last and stands.
    ordered = sorted(known.get(provider, {}).items(), key=lambda item: item[1] != "current")
    return {_split(name, provider)[1]: status for name, status in ordered}
