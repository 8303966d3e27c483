"""`threadyard docs` and `threadyard add`, which print what is bundled with this release."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import httpx
import typer

from threadyard.cli.options import say
from threadyard.errors import StartupError

_MANUAL = Path(__file__).with_name("pages")
_MAX_GUIDE_BYTES = 1 << 20


def docs(topic: Annotated[str | None, typer.Argument(help="The page's file name, without .md.")] = None) -> None:
    """Print a page of the manual, or list them."""
    _print(_MANUAL.rglob("*.md"), topic)


def add(
    guide: Annotated[str | None, typer.Argument(help="A name, or the URL of someone else's guide.")] = None,
) -> None:
    """Print a guide to an integration or a job, for you or a coding agent to follow. It changes nothing."""
    if guide and guide.startswith(("https://", "http://")):
        say(_fetch(guide))
    else:
        _print(_MANUAL.glob("guides/*.md"), guide)


def _print(files: Iterable[Path], name: str | None) -> None:
    pages = {file.stem: file.read_text("utf-8") for file in sorted(files, key=lambda file: file.stem)}
    if name is None:
        for each, text in pages.items():
            say(f"{each:26}{text.splitlines()[0].removeprefix('# ')}")
    elif page := pages.get(name.lower().removesuffix(".md")):
        say(page)
    else:
        raise StartupError(f"There is no page {name}. There are: {', '.join(pages)}.")


def _fetch(url: str) -> str:
    content = b""
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=30) as response:
            for part in response.raise_for_status().iter_bytes():
                if len(content := content + part) > _MAX_GUIDE_BYTES:
                    raise StartupError("The guide is over 1 MiB. Check that the URL is of a Markdown file.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise StartupError(
            f"The guide could not be fetched: {str(error).splitlines()[0] if str(error) else repr(error)}"
        ) from None
    return content.decode(errors="replace").replace("\r\n", "\n")
