import re

import pytest

from tests.manual import DOCS, PAGES, app_of, folder_of, text_of
from tests.serving import write_app
from tests.telemetry.queries import ALERTS, metrics_in
from threadyard.agents.programs.builder import build_programs
from threadyard.loading.app import load_app
from threadyard.telemetry.metrics import Metrics

# The guides that `threadyard add` prints have tests of their own, since they add to an app.
APPS = [name for name, page in PAGES.items() if app_of(name) and page.parent != DOCS / "guides"]


@pytest.mark.parametrize("page", APPS)
def test_a_pages_examples_are_an_app_that_starts(page, tmp_path, monkeypatch):
    # LangChain's own ChatOpenAI cannot be made without one.
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    assert build_programs(load_app(write_app(tmp_path, folder_of(page))))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md"), *DOCS.parent.glob("examples/*/README.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_every_test_that_the_threat_model_cites_exists():
    cited = re.findall(r'\]\((\S+\.py) "(\w+)"\)', text_of("security.md"))
    assert cited
    assert [name for file, name in cited if f"def {name}(" not in (DOCS / file).read_text()] == []


@pytest.mark.parametrize("page", ["docs/concepts/architecture.md", "CONTRIBUTING.md"])
def test_every_source_file_and_folder_that_a_page_names_exists(page):
    roots = [DOCS.parent / folder for folder in ("", "runtime/threadyard", "operator/threadyard_operator")]
    names = re.findall(r"`(\w[\w/]*(?:\.py|\.sh|/))`", (DOCS.parent / page).read_text())
    assert names
    assert [name for name in names if not any((root / name).exists() for root in roots)] == []


def test_the_manual_names_every_metric_of_the_runtime_and_every_alert():
    exported = {family.name + "_total" * (family.type == "counter") for family in Metrics().registry.collect()}
    runtime_part = text_of("observability.md").partition("### The operator")[0]
    assert metrics_in(runtime_part) == exported
    alerts = re.findall(r"^\| `(\w+)`", text_of("troubleshooting.md").partition("## An alert")[2], re.M)
    assert [f"Threadyard{name}" for name in alerts] == [rule["alert"] for rule in ALERTS]
