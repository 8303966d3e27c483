"""The examples in the manual. docs/examples.md says how a page writes them."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
PAGES = {page.name: page for page in sorted(DOCS.rglob("*.md"))}
_FILE = re.compile(r'^(`{3,})\w* title="([^"]+)"\n(.*?)^\1$', re.MULTILINE | re.DOTALL)
_CONSOLE = re.compile(r"^```console\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A command goes on after a line that ends in a backslash or a pipe.
_COMMAND = re.compile(r"^\$ ((?:.*[\\|]\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def text_of(page):
    return PAGES[page].read_text()


def app_of(page):
    """The page's files, which are its fenced blocks with a title."""
    return {name: content for _, name, content in _FILE.findall(text_of(page))}


def folder_of(page):
    """What a reader has who added the page's files to those that all the examples share."""
    own = app_of(page)
    return own if "langgraph.json" in own else app_of("examples.md") | own


def commands_of(page):
    """Each command in the page's console blocks, with the output that the page shows for it."""
    return [pair for block in _CONSOLE.findall(text_of(page)) for pair in _COMMAND.findall(block)]


def steps_of(page):
    """The same, with a command that saves each of the page's files where the page shows it."""
    text = text_of(page)
    steps = {each.start(): _COMMAND.findall(each[1]) for each in _CONSOLE.finditer(text)}
    steps |= {each.start(): [(f"cat > {each[2]} <<'END'\n{each[3]}END", "")] for each in _FILE.finditer(text)}
    return [step for _, found in sorted(steps.items()) for step in found]
