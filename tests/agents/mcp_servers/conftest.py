import json
import uuid

import pytest

from tests.agents.mcp_servers.servers import Everything, Tickets
from threadyard.testing import Script


@pytest.fixture(scope="package")
def tickets():
    with Tickets().running() as server:
        yield server


@pytest.fixture(scope="package")
def everything_http():
    server = Everything().start()
    yield server
    server.stop()


class Model:
    """Has the scripted model make calls, and shows what it was sent."""

    def __init__(self, scripted):
        self._scripted = scripted

    def asking_for(self, *calls):
        """A user's message that is answered with these calls in one step, each a name and its arguments."""
        self._text = f"call {uuid.uuid4()}"
        script = Script().user(self._text)
        for at, (tool, arguments) in enumerate(calls):
            script = (script.also if at else script.call)(tool, **arguments)
        self._scripted.add(script.reply("Done."))
        return self._text

    async def call(self, api, thread, tool, /, **arguments):
        turn = await api.turn(thread, self.asking_for((tool, arguments)))
        assert turn.text == "Done.", turn
        return turn.result

    async def talk(self, api, thread):
        assert (await api.turn(thread, self.asking_for())).text == "Done."

    @property
    def request(self):
        """The last request of the last turn."""
        return next(each for each in reversed(self._scripted.requests) if self._text in json.dumps(each))

    @property
    def tools(self):
        return {each["function"]["name"]: each["function"] for each in self.request.get("tools", ())}

    @property
    def last_message(self):
        return self.request["messages"][-1]["content"]


@pytest.fixture
def model(scripted):
    return Model(scripted)
