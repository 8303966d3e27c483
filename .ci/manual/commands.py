"""Describe the command line: each command's usage, help and options."""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import typer

from manual.text import anchor, blocks, prose, table

# Typer keeps the classes of its commands and parameters private.
Command = Any
Parameter = Any


def describe(program: typer.Typer, name: str) -> str:
    root = typer.main.get_command(program)
    found = list(_walk(root, name))
    summaries = [
        (f"[`{path.removeprefix(name + ' ')}`](#{anchor(path)})", prose(_help(command).partition("\n\n")[0]))
        for path, command in found
        if path.count(" ") == 1
    ]
    return blocks([table(("Command", "What it does"), summaries), *(_section(*each) for each in found)])


def _walk(command: Command, path: str) -> Iterator[tuple[str, Command]]:
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from _walk(child, f"{path} {name}")


def _help(command: Command) -> str:
    return inspect.cleandoc(command.help or "")


def _section(path: str, command: Command) -> str:
    parameters = [each for each in command.params if not each.hidden]
    arguments = [each for each in parameters if _is_argument(each)]
    usage = [path, "[OPTIONS]" * (parameters != arguments), *map(_placeholder, arguments)]
    usage.append("COMMAND" * hasattr(command, "commands"))
    return blocks(
        [
            f"{'#' * (4 if path.count(' ') > 1 else 3)} `{path}`",
            prose(_help(command)),
            f"```text\n{' '.join(filter(None, usage))}\n```",
            table(("Argument or option", "Default", "Description"), map(_row, parameters)),
        ]
    )


def _is_argument(parameter: Parameter) -> bool:
    return bool(parameter.param_type_name == "argument")


def _placeholder(argument: Parameter) -> str:
    name = argument.name.upper() + "..." * (argument.nargs == -1)
    return str(name if argument.required else f"[{name}]")


def _row(parameter: Parameter) -> tuple[str, str, str]:
    description = prose(parameter.help)
    if choices := _choices(parameter.type_descriptor.annotation):
        description += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    if parameter.envvar:
        description += f" The variable `{parameter.envvar}` sets this option too."
    return _spelling(parameter), _default(parameter), description


def _choices(annotation: object) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def _spelling(parameter: Parameter) -> str:
    if _is_argument(parameter):
        return f"`{parameter.name.upper()}`"
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.opts[0].rpartition('-')[2].upper()}"
    return ", ".join(f"`{flag}{value}`" for flag in (*parameter.opts, *parameter.secondary_opts))


def _default(parameter: Parameter) -> str:
    if parameter.required:
        return "Required"
    if isinstance(parameter.show_default, str):
        return prose(parameter.show_default)
    if not _is_argument(parameter) and parameter.is_flag:
        return f"`{parameter.opts[0]}`" if parameter.default else ""
    return "" if parameter.default in (None, "") else f"`{parameter.default}`"
