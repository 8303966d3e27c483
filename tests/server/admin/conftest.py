import pytest

from tests.server.langgraph.credentials import issuing
from threadyard.testing import Script


@pytest.fixture(scope="module")
def issuer(scripted):
    scripted.add(Script().user("hello").reply("Hello."))
    scripted.add(Script().user("ask me").call("runBash", command="touch asked").reply("Touched."))
    fact = {"subject": "me", "predicate": "likes", "value": "quinces"}
    scripted.add(Script().user("note this").call("remember", content="Likes quinces.", data=fact).reply("Noted."))
    with issuing() as issuer:
        yield issuer


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
