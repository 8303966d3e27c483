"""Load a provider's SDK when its API is first used, and word what its types find wrong with a request."""

from importlib import import_module
from types import ModuleType
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from threadyard.testing.scripted.refusal import Refusal

# At the same depth, any other fault says more than these.
VAGUE_FAULTS = {"union_tag_invalid": -1, "is_instance_of": -2}


def load(module: str, package: str) -> ModuleType:
    try:
        # The top package first: a client may be importing it on another thread, and the other order can deadlock.
        import_module(module.partition(".")[0])
        return import_module(module)
    except ImportError as error:
        # Not a 5xx, which clients would retry.
        raise Refusal(
            f"The scripted model checks this API's requests with the package {package}, and cannot import it "
            f"({error}). Run: pip install {package}",
            code="missing_package",
        ) from None


def mistyped(error: ValidationError, body: object, *, status: int = 400) -> Refusal:
    """Name one field and its fault. Each branch of a union reports one, and the deepest is from the branch meant."""
    faults = [(_path(fault, body), fault) for fault in error.errors(include_url=False, include_input=False)]
    path, fault = max(faults, key=lambda each: (len(each[0]), VAGUE_FAULTS.get(each[1]["type"], 0)))
    if fault["type"].startswith("union_tag"):
        path.append(fault["ctx"]["discriminator"].strip("'"))
    field = ".".join(path)
    code = "unknown_parameter" if fault["type"] == "extra_forbidden" else None
    return Refusal(f"{field}: {fault['msg']}", status=status, code=code, param=field)


def _path(fault: ErrorDetails, value: Any) -> list[str]:
    """The fault's place in the request, without the names that pydantic gives to the branches of a union."""
    path = []
    for index, part in enumerate(fault["loc"], 1):
        last = index == len(fault["loc"])
        is_key = isinstance(value, dict) and part in value and (last or _is_branch(value, part, fault["loc"][index]))
        if is_key or (isinstance(value, list) and isinstance(part, int)):
            value = value[part]
        elif not (last and fault["type"] == "missing"):
            continue
        path.append(str(part))
    return path


def _is_branch(parent: dict[object, object], key: str | int, following: str | int) -> bool:
    """Whether the path goes down into this key. A block's tag, such as "text", is often one of its keys as well."""
    return parent.get("type") != key or (
        isinstance(parent[key], dict | list) and following not in parent.keys() - {key}
    )
