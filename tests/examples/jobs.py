"""Run the example of a whole job as its guide says, against any server, and check its real result."""

import csv
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest
import yaml
from playwright.sync_api import expect

from tests.inspector.running import chromium
from tests.manual import DOCS, text_of
from tests.serving import environment, write_app
from threadyard.client import Client
from threadyard.testing import Script


class Job:
    """A copy of an example, in a folder that stands for the user's clone."""

    def __init__(self, name, clone):
        self.name, self.clone = name, clone
        self.folder = shutil.copytree(DOCS.parent / "examples" / name, clone / "examples" / name)

    @property
    def manifest(self):
        return yaml.safe_load((self.folder / "agentapp.yaml").read_text())

    @property
    def script(self):
        return Script.load(self.folder / "script.yaml")

    def run(self, url, token):
        """Runs the guide's command, and returns what it printed."""
        [arguments] = re.findall(r"^python (.+)$", text_of(f"{self.name}.md"), re.MULTILINE)
        variables = environment(THREADYARD_URL=url, THREADYARD_TOKEN=token)
        command = [sys.executable, *shlex.split(arguments)]
        done = subprocess.run(command, cwd=self.clone, env=variables, capture_output=True, text=True, timeout=240)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        return done.stdout


def draws_the_csv(job, url, token):
    totals = Counter()
    for row in csv.DictReader((job.folder / "sales.csv").read_text().splitlines()):
        totals[row["month"]] += int(row["revenue"])

    assert "May was the best month, with 3,420." in job.run(url, token)

    picture, svg = ElementTree.parse(job.clone / "chart.svg").getroot(), "{http://www.w3.org/2000/svg}"
    assert picture.tag == f"{svg}svg"
    _, *labels = (text.text for text in picture.iter(f"{svg}text"))
    assert labels == [label for month, total in totals.items() for label in (f"{total:,}", month)]
    heights = [float(bar.get("height")) for bar in picture.iter(f"{svg}rect")]
    scale = max(heights) / max(totals.values())
    assert heights == pytest.approx([total * scale for total in totals.values()], abs=0.1)


def fixes_the_bug_in_two_ways(job, url, token):
    finding, *fixing = re.split(r"^> .*\n", job.run(url, token), flags=re.MULTILINE)[1:]

    # The program prints no tool's result, so the tests' verdicts can have come only as live output.
    assert "\nFAILED (failures=1)\n" in finding
    assert "share = cents // people" in finding
    assert ["\nOK\n" in turn for turn in fixing] == [True, True]
    with Client(url, token) as client:
        assert list(client.threads.list()) == []

    source = {file["path"]: file["content"] for file in job.manifest["spec"]["sandbox"]["files"]}

    def shares(patch):
        repository = write_app(job.clone / f"with-{patch}", source) / "upstream"
        for arguments in (["init", "--quiet"], ["apply", job.clone / patch]):
            subprocess.run(["git", *arguments], cwd=repository, env=environment(), check=True)
        tests = subprocess.run([sys.executable, "-m", "unittest", "-v"], cwd=repository, capture_output=True, text=True)
        assert tests.returncode == 0, tests.stderr
        assert "test_the_odd_cent_is_paid" in tests.stderr, "The test that was written before the fork is missing."
        return runpy.run_path(str(repository / "money.py"))["split"](1001, 3)

    assert shares("first.patch") == [335, 333, 333]
    assert shares("second.patch") == [334, 334, 333]


def builds_a_page_that_works(job, url, token):
    *_, link = job.run(url, token).splitlines()

    with chromium() as browser:
        page, another_visitor = browser.new_page(), browser.new_page()
        page.goto(link)
        expect(page.get_by_role("heading")).to_have_text("Where shall we have lunch?")
        page.get_by_role("button", name="Pizza: 0").click()
        page.get_by_role("button", name="Pizza: 1").wait_for()
        another_visitor.goto(link)
        expect(another_visitor.get_by_role("button")).to_have_text(["Noodles: 0", "Pizza: 1", "Salad: 0"])


CHECKS = {"chart": draws_the_csv, "bugfix": fixes_the_bug_in_two_ways, "webapp": builds_a_page_that_works}
