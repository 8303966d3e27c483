"""What an app's author imports. It loads neither LangGraph nor Kubernetes."""

from threadyard.context import Context, SyncContext, current_context, idempotent
from threadyard.embedding import create_app, open_memory
from threadyard.loading.agent import Agent, Approve, Delegation, Retry, Rule, Tools
from threadyard.loading.memory import Memory
from threadyard.middleware import Request, User, allow, reject
from threadyard.sandbox.filesystem import FileInfo, Filesystem, FilesystemWrapper, LoggingFilesystem
from threadyard.sandbox.protocol import CommandResult
from threadyard.specs.agent import Skill
from threadyard.specs.model import Reasoning
from threadyard.thread_access import ThreadRequest, deny, permit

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
