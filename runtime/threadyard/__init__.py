"""What an app's author imports. It loads neither LangGraph nor Kubernetes.

Each name is imported at its first use. This file runs before the command line's entry point, which must be quick to
set its handler for SIGTERM.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Agent",
    "Approve",
    "CommandResult",
    "Context",
    "Delegation",
    "FileInfo",
    "Filesystem",
    "FilesystemWrapper",
    "LoggingFilesystem",
    "Memory",
    "Reasoning",
    "Request",
    "Retry",
    "Rule",
    "ScopeRequest",
    "Skill",
    "SyncContext",
    "ThreadRequest",
    "Tools",
    "User",
    "allow",
    "create_app",
    "current_context",
    "deny",
    "idempotent",
    "open_memory",
    "permit",
    "reject",
]

if TYPE_CHECKING:
    from threadyard.context import Context, SyncContext, current_context, idempotent
    from threadyard.embedding import create_app, open_memory
    from threadyard.loading.agent import Agent, Approve, Delegation, Retry, Rule, Tools
    from threadyard.loading.memory import Memory, ScopeRequest
    from threadyard.middleware import Request, User, allow, reject
    from threadyard.sandbox.filesystem import FileInfo, Filesystem, FilesystemWrapper, LoggingFilesystem
    from threadyard.sandbox.protocol import CommandResult
    from threadyard.specs.agent import Skill
    from threadyard.specs.model import Reasoning
    from threadyard.thread_access import ThreadRequest, deny, permit
else:
    _MODULES = {
        "context": ("Context", "SyncContext", "current_context", "idempotent"),
        "embedding": ("create_app", "open_memory"),
        "loading.agent": ("Agent", "Approve", "Delegation", "Retry", "Rule", "Tools"),
        "loading.memory": ("Memory", "ScopeRequest"),
        "middleware": ("Request", "User", "allow", "reject"),
        "sandbox.filesystem": ("FileInfo", "Filesystem", "FilesystemWrapper", "LoggingFilesystem"),
        "sandbox.protocol": ("CommandResult",),
        "specs.agent": ("Skill",),
        "specs.model": ("Reasoning",),
        "thread_access": ("ThreadRequest", "deny", "permit"),
    }

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{module}"), name))
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
