"""Find and check the file of variables that threadyard.yaml names."""

import io
from pathlib import Path

import yaml
from dotenv.parser import parse_stream

from threadyard.errors import StartupError, coded


def named_file(root: Path) -> Path | None:
    """The file that `env` names.

    Only that key is read, so that a mistake in another never has a command load the wrong variables. The file's
    mistakes are reported when the app is loaded.
    """
    try:
        settings = yaml.safe_load((root / "threadyard.yaml").read_bytes())
    except (OSError, yaml.YAMLError, ValueError, RecursionError):
        return None
    name = settings.get("env") if isinstance(settings, dict) else None
    return root / name if isinstance(name, str) and name and name.isprintable() else None


@coded("invalid_environment")
def check_file(file: Path) -> None:
    """Refuse what dotenv would pass over. No line is quoted, since it may hold a secret."""
    if file.is_dir():
        raise StartupError(f"{file} is a folder. Set env in threadyard.yaml to a file of NAME=value lines.")
    # A pipe, such as a password manager's, can be read only once.
    if not file.is_file():
        return
    try:
        text = file.read_text("utf-8-sig")
    except OSError as error:
        raise StartupError(f"{file} cannot be read: {error.strerror}. Check its permissions.") from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise StartupError(f"{file} is not UTF-8 text. Save it as UTF-8.")
    for entry in parse_stream(io.StringIO(text)):
        if entry.error:
            # An entry begins with the blank lines before it.
            written = entry.original.string
            line = entry.original.line + written.removesuffix(written.lstrip()).count("\n")
            raise StartupError(f"{file}: line {line} is not NAME=value. Correct it, and close any quote.")
