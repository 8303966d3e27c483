"""Reading the Markdown files that authors write for a model."""

import io
from pathlib import Path

from threadyard.loading.yaml_specs import BrokenFile


class TooLarge(BrokenFile):
    """A file past its limit, of which no more than that was read."""


def read_document(file: Path, max_bytes: int) -> str | None:
    """The text with plain line ends, or None where there is no such file."""
    try:
        if not file.is_file():
            if file.is_symlink() or file.exists():
                raise BrokenFile("is not a file, or is a link to nothing. Put a text file there, or remove it.")
            return None
        with file.open("rb") as stream:
            content = stream.read(max_bytes + 1)
    except OSError as error:
        raise BrokenFile(f"cannot be read: {error.strerror}. Check the file and its permissions.") from error
    return decode_document(content, max_bytes)


def decode_document(content: bytes, max_bytes: int) -> str:
    if len(content) > max_bytes:
        raise TooLarge(f"is larger than {max_bytes // 1024} KiB. Shorten it.")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        text = None
    # UTF-16 without a byte-order mark decodes, to text that is half NULs.
    if text is None or "\0" in text:
        raise BrokenFile("is not UTF-8 text. Save it as UTF-8.")
    return text


def one_line(text: str) -> str:
    """Text as an item of a list in a prompt."""
    return " ".join(text.split())
