"""Describe a module's public names from its source, with their signatures and docstrings."""

import re
from collections.abc import Iterator
from pathlib import Path

import griffe
from griffe import Alias, Attribute, Class, Function, Module, Object, ParameterKind

from manual.text import blocks, prose, table

# These have no leading underscore, and yet are not for an app's author.
_LEFT_OUT = re.compile(
    r"""
    \w+\.(wire|model_config) | gate\.reaches | LOOPBACK | HOUSEKEEPING | TIMEOUT_EXIT_CODE
    | PATIENCE | SPAWN | run | until | until_spawned_process_is_dead | wait_for
    | Memory\.(resolved_dimensions|identity_keys) | Client\.(route_key|run|resume|attach|events|download|error_of)
    | Shell\.(?!start$)\w+
    # Only Threadyard makes these objects.
    | ((Sync)?Context|MemoryStore|Async(Threads|Runs|Files|Commands|Ports))\.__init__
    # These implement an interface that has a description of its own.
    | (FilesystemWrapper|LoggingFilesystem|ShellSandbox|Thread(yard)?Sandbox|\w+Conformance)\.[a-z]\w*
    """,
    re.VERBOSE,
)
_DECORATORS = ("classmethod", "contextmanager", "asynccontextmanager")
_WIDTH = 88
_STARS = {ParameterKind.var_positional: "*", ParameterKind.var_keyword: "**"}


def load(package: str, folder: Path) -> Module:
    loaded = griffe.load(package, search_paths=[folder], allow_inspection=False)
    assert isinstance(loaded, Module)
    return loaded


def describe(package: Module, name: str) -> str:
    """A module, or a lone class that users reach through another and never import."""
    item = _target(package.modules_collection[name])
    if not isinstance(item, Module):
        return _section(item.name, item)
    members = (_section(each, _target(member)) for each, member in _exported(item))
    return blocks([f"## `{name}`", _docstring(item).partition("\n\n")[0], *members])


def _exported(module: Module) -> list[tuple[str, Object | Alias]]:
    """The names in the module's `__all__`. Without one, those that it defines with no leading underscore."""
    if module.exports is not None:
        return [(str(name), module.members[str(name)]) for name in module.exports]
    return [(name, each) for name, each in module.members.items() if not each.is_alias and not name.startswith("_")]


def _target(member: Object | Alias) -> Object:
    return member.final_target if isinstance(member, Alias) else member


def _docstring(item: Object) -> str:
    return prose(item.docstring.value if item.docstring else None)


def _section(name: str, item: Object, level: int = 3) -> str:
    if _LEFT_OUT.fullmatch(name):
        return ""
    parts = [f"{'#' * level} `{name}`"]
    match item:
        case Module():
            inner = (_section(f"{name}.{each}", _target(member), level + 1) for each, member in _exported(item))
            parts += [_docstring(item), *inner]
        case Class():
            parts += _class(name, item)
        case Function():
            decorators = "".join(f"@{each.value}\n" for each in item.decorators if str(each.value) in _DECORATORS)
            head = f"{'async ' * ('async' in item.labels)}def {item.name}"
            parts += [_code(decorators + _signature(head, item)), _docstring(item)]
        case Attribute():
            parts += [_code(_assignment(item.name, item.annotation, item.value)), _docstring(item)]
    return blocks(parts)


def _class(name: str, item: Class) -> Iterator[str]:
    members = {
        each: _target(member) for each, member in item.all_members.items() if not _LEFT_OUT.fullmatch(f"{name}.{each}")
    }
    constructor = found if isinstance(found := members.get("__init__"), Function) else None
    if constructor:
        yield _code(_signature(f"class {name}", constructor, returns=False))
    yield _docstring(item)
    if constructor and constructor.docstring:
        yield _docstring(constructor)
    public = {each: member for each, member in members.items() if not each.startswith("_")}
    attributes = [member for member in public.values() if isinstance(member, Attribute) and _is_declared(member)]
    yield table(("Attribute", "Type", "Description"), (_attribute(each, constructor) for each in attributes))
    for each, member in public.items():
        if isinstance(member, Function):
            yield _section(f"{name}.{each}", member, 4)


def _is_declared(attribute: Attribute) -> bool:
    """Whether it is a field or a property, or has a docstring. What `__init__` merely stores is not for callers."""
    if attribute.docstring or "property" in attribute.labels:
        return True
    constructor = attribute.parent.members.get("__init__") if attribute.parent else None
    stored = constructor and (constructor.lineno or 0) < (attribute.lineno or 0) <= (constructor.endlineno or 0)
    return not stored


def _attribute(attribute: Attribute, constructor: Function | None) -> tuple[str, str, str]:
    # A constructor names a type as callers give it, where a pydantic field has the type that validates it.
    given = constructor.parameters[attribute.name] if constructor and attribute.name in constructor.parameters else None
    # A descriptor, as in `id = _Key[str]("id")`, has its type in brackets.
    descriptor = re.match(r"\w+\[(.+)\]\(", str(attribute.value))
    kind = str((given or attribute).annotation or (descriptor[1] if descriptor else ""))
    # In a table, a bar inside backticks is escaped in one way for GitHub and in another for MkDocs.
    kind = kind.replace("|", "&#124;")
    return f"`{attribute.name}`", kind and f"<code>{kind}</code>", _docstring(attribute)


def _signature(head: str, function: Function, *, returns: bool = True) -> str:
    parameters = list(_parameters(function))
    tail = f" -> {function.returns}" if returns and function.returns else ""
    line = f"{head}({', '.join(parameters)}){tail}"
    return line if len(line) <= _WIDTH else f"{head}(\n{''.join(f'    {each},{chr(10)}' for each in parameters)}){tail}"


def _parameters(function: Function) -> Iterator[str]:
    before = None
    for each in function.parameters:
        if each.name in ("self", "cls"):
            continue
        if before is ParameterKind.positional_only and each.kind is not before:
            yield "/"
        if each.kind is ParameterKind.keyword_only and before not in (each.kind, ParameterKind.var_positional):
            yield "*"
        stars = _STARS.get(each.kind, "") if each.kind else ""
        yield _assignment(stars + each.name, each.annotation, None if stars else each.default)
        before = each.kind
    if before is ParameterKind.positional_only:
        yield "/"


def _assignment(name: str, annotation: object, value: object) -> str:
    return name + (f": {annotation}" if annotation else "") + (f" = {value}" if value else "")


def _code(text: str) -> str:
    return f"```python\n{text}\n```"
