"""Warn of files that look as if they configure an app, and are not read."""

from collections.abc import Iterator
from pathlib import Path


def unused_files(root: Path, *, is_deployed: bool) -> Iterator[str]:
    # An app that is moved from B4.run would otherwise start with no word that its deny rules are gone.
    if (root / "b4.config.ts").is_file() and not (root / "threadyard.yaml").is_file():
        yield "b4.config.ts is not read. Move its settings to threadyard.yaml."
    if is_deployed and (root / "src/sandbox.py").is_file():
        yield "src/sandbox.py is not used under an AgentApp, whose `sandbox` field decides where commands run."
