"""Serve one app on `langgraph dev` and on Threadyard, send both the same requests, and compare their answers."""

import asyncio
import re
from pathlib import Path

import pytest

from tests.interop.comparison import app
from tests.interop.comparison.deliberate import DELIBERATE
from tests.interop.comparison.differing import differences

PAGE = Path(__file__).parents[2] / "docs/reference/langgraph-differences.md"
PATTERNS = [pattern for patterns in DELIBERATE.values() for pattern in patterns]

# The first test waits for every scenario.
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def answers(tmp_path_factory, scripted):
    """Theirs and ours, by scenario."""
    scripted.add(app.SCRIPT)
    played = []
    for serving in (app.langgraph_dev, app.threadyard):
        with serving(folder := tmp_path_factory.mktemp("app"), scripted.url) as url:
            played.append(asyncio.run(app.play(url, folder)))
    return played


def found_in(answers, scenario):
    both = [side[scenario] for side in answers]
    for each in both:
        if isinstance(each, BaseException):
            raise each
    return differences(scenario, *both)


@pytest.mark.parametrize("scenario", app.SCENARIOS)
def test_the_answers_differ_only_deliberately(answers, scenario):
    found = found_in(answers, scenario)
    unlisted = [str(each) for each in found if not any(re.search(pattern, each.place) for pattern in PATTERNS)]
    assert not unlisted, "\n".join(unlisted)


def test_each_deliberate_difference_is_still_there(answers):
    places = [each.place for scenario in app.SCENARIOS for each in found_in(answers, scenario)]
    assert [pattern for pattern in PATTERNS if not any(re.search(pattern, place) for place in places)] == []


def test_the_manual_names_each_deliberate_difference_and_no_other():
    assert re.findall(r"^\| \*\*(.+?)\*\* \|", PAGE.read_text(), re.MULTILINE) == [*DELIBERATE]
