"""Tell Threadyard's hooks from a LangGraph app's own modules, which often have the same names."""

import re
import symtable
from pathlib import Path

from threadyard.loading.route import STORES

_ENTRIES = {"middleware": {"middleware"}, "filesystem": {"filesystem"}, "sandbox": {"provider"}, "stores": {*STORES}}


def is_hook(name: str, file: Path) -> bool:
    """Whether a file defines what the hook of that name must. One that cannot be read counts, and so is reported."""
    if name == "thread_access":
        return True
    if name not in _ENTRIES or file.suffix != ".py":
        return False
    try:
        source = file.read_text("utf-8-sig")
        defined = symtable.symtable(source, str(file), "exec").get_identifiers()
    except (OSError, ValueError, SyntaxError):
        return True
    # A list of that name is LangChain's agent middleware.
    return not _ENTRIES[name].isdisjoint(defined) and not re.search(r"^middleware\b[^=\n]*= *\[", source, re.MULTILINE)
