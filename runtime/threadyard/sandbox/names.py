"""Make and check sandbox names. A name goes into paths and URLs, so every provider checks it."""

import re
import secrets
import unicodedata

from threadyard.sandbox.protocol import (
    SandboxError,
)


def check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise SandboxError(f"{name!r} cannot name a sandbox: it must be a DNS label of at most 63 characters.")
    return name


def new_sandbox_name(thread_id: str) -> str:
    """A DNS label of at most 50 characters. Only the random part tells threads apart; the stem is for people."""
    letters = unicodedata.normalize("NFKD", thread_id).encode("ascii", "ignore").decode().lower()
    stem = "-".join(re.findall("[a-z0-9]+", letters))[:29].rstrip("-")
    return f"{stem or 'thread'}-{secrets.token_hex(10)}"
