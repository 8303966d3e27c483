"""Name a server's tools as every provider allows: a letter first, then up to 63 letters, digits, - and _."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterator

_LONGEST = 64
_LONGEST_SERVER = 32
_DIGEST_CHARS = 8


def full_name(server: str, tool: str) -> str:
    name = f"{server}_{re.sub('[^A-Za-z0-9_-]', '_', tool)}"
    return name if len(name) <= _LONGEST else _with_digest(name, tool)


def full_names(server: str, tools: Collection[str]) -> dict[str, str]:
    """Each tool's own name by its full one. Of tools that would share a name, only an unchanged one is kept.

    Under a new name, the others would be out of reach of a rule that names them.
    """
    plain = {tool: full_name(server, tool) for tool in sorted(tools)}
    uses = Counter(plain.values())
    return {name: tool for tool, name in plain.items() if uses[name] == 1 or name == f"{server}_{tool}"}


def server_name_problems(servers: Collection[str]) -> Iterator[str]:
    """A tool's name must show its server before any server has been asked."""
    for name in servers:
        if not re.fullmatch(f"[A-Za-z][A-Za-z0-9_-]{{0,{_LONGEST_SERVER - 1}}}", name):
            yield (
                f"mcpServers.{name}: the name begins each of its tools' names, so it must be a letter and then "
                f"up to {_LONGEST_SERVER - 1} letters, digits, - and _. Rename it."
            )
        for other in servers:
            if name.startswith(f"{other}_"):
                yield f"mcpServers.{name}: its tools could be taken for those of {other}. Use - in place of _."


def _with_digest(name: str, tool: str) -> str:
    digest = hashlib.sha256(tool.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_CHARS]
    return f"{name[: _LONGEST - _DIGEST_CHARS - 1]}_{digest}"
