"""Read the docstrings of a model's fields from its source."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from types import ModuleType


def field_docstrings(model: type) -> dict[str, str]:
    """Each field's docstring, from the class that last declares the field."""
    found: dict[str, str | None] = {}
    for each in reversed(model.__mro__):
        found |= dict.fromkeys(inspect.get_annotations(each))
        found |= _in_module(inspect.getmodule(each)).get(each.__qualname__, {})
    return {name: text for name, text in found.items() if text}


@cache
def _in_module(module: ModuleType | None) -> dict[str, dict[str, str]]:
    try:
        statements = ast.parse(inspect.getsource(module)).body if module else []
    except (OSError, TypeError):
        return {}
    return {each.name: _in_class(each) for each in statements if isinstance(each, ast.ClassDef)}


def _in_class(definition: ast.ClassDef) -> dict[str, str]:
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found
