"""A MkDocs hook that renders console blocks, so that their copy button takes the commands without prompts or output.

Pygments would take the line after a trailing pipe for output.
"""

import re
from html import escape

from mkdocs.config.defaults import MkDocsConfig

_COMMAND = re.compile(r"^\$ ((?:.*[\\|]\n)*.*)", re.MULTILINE)


def on_config(config: MkDocsConfig) -> None:
    fence = {"name": "console", "class": "highlight", "format": _render}
    config.mdx_configs.setdefault("pymdownx.superfences", {})["custom_fences"] = [fence]


def _render(source: str, *_: object, **__: object) -> str:
    parts = [escape(part) for part in _COMMAND.split(source)]
    copied = "&#10;".join(parts[1::2]).replace("\n", "&#10;")
    parts[1::2] = [f'<span class="gp">$ </span>{command}' for command in parts[1::2]]
    parts[::2] = [f'<span class="go">{output}</span>' for output in parts[::2]]
    return f'<div class="highlight"><pre><span></span><code data-copy="{copied}">{"".join(parts)}</code></pre></div>'
