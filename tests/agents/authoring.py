"""What the tests of planning, skills, notes and subagents share."""

from contextlib import contextmanager

import pytest

from tests.serving import Server, write_app
from threadyard.agents.notice_format import EMPTY_NOTICE, split_notices
from threadyard.agents.programs.builder import build_programs
from threadyard.errors import StartupError
from threadyard.loading.app import load_app

AGENT = "model: gpt-5.4-mini\n"


@contextmanager
def serving(root, files, scripted):
    server = Server(write_app(root, files), scripted.url).start()
    try:
        yield server
    finally:
        server.kill()


def problems_of(root, files):
    with pytest.raises(StartupError) as raised:
        build_programs(load_app(write_app(root, files)))
    return raised.value.problems


def asked(scripted, text):
    """The requests that the model got for the turn that began with this text."""
    return [
        r for r in scripted.requests if [own(m) for m in r.get("messages", ()) if m["role"] == "user"][-1:] == [text]
    ]


def own(message):
    """A message's content without the runtime's notices."""
    return split_notices(message["content"])[0] if isinstance(message["content"], str) else message["content"]


def prompt(request):
    """The system prompt, and then the latest text of each notice."""
    system = "".join(m["content"] for m in request["messages"] if m["role"] in ("system", "developer"))
    texts = [
        m["content"] for m in request["messages"] if m["role"] in ("user", "tool") and isinstance(m["content"], str)
    ]
    notices = {name: notice for text in texts for name, notice in split_notices(text)[1].items()}
    return "\n\n".join([system, *(notice for notice in notices.values() if notice != EMPTY_NOTICE)])


def tools(request):
    return {tool["function"]["name"]: tool["function"]["parameters"] for tool in request.get("tools", [])}
