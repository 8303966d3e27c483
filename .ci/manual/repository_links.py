"""A MkDocs hook for links that leave docs/, which work on GitHub and would be broken in the built site.

Each must lead to a file or folder. It becomes a link under MANUAL_REPOSITORY_URL, or without that variable plain text
with the path.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.pages import Page

_LOG = get_plugin_logger("repository_links")
# Code comes first, so that a link inside it is passed over.
_CODE_OR_LINK = re.compile(
    r"^ *(?P<fence>`{3,}).*?^ *(?P=fence)$|`[^`\n]+`"
    r'|\[(?P<text>[^\[\]]+)\]\((?P<path>\.\./[^\s#)]*)(?P<anchor>#[^\s)]*)?(?P<title>\s+"[^"]*")?\)',
    re.MULTILINE | re.DOTALL,
)


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, **_: object) -> str:
    docs = Path(config.docs_dir).resolve()
    base = os.environ.get("MANUAL_REPOSITORY_URL", "").rstrip("/")

    def rewrite(link: re.Match[str]) -> str:
        if link["path"] is None:
            return link[0]
        target = ((docs / page.file.src_uri).parent / link["path"]).resolve()
        if target.is_relative_to(docs):
            return link[0]
        if not (target.is_relative_to(docs.parent) and target.exists()):
            _LOG.warning("%s links to %s, which is not in the repository.", page.file.src_uri, link["path"])
            return link["text"]
        path = target.relative_to(docs.parent).as_posix()
        if base:
            return f"[{link['text']}]({base}/{path}{link['anchor'] or ''}{link['title'] or ''})"
        return f"`{path}`" if link["text"].strip("`/") == path else f"{link['text']} (`{path}`)"

    return _CODE_OR_LINK.sub(rewrite, markdown)
