"""The reference pages that are generated from the source, and the manifests that the manual shows."""

import re
import shutil
import subprocess
import sys

import yaml

from tests.manual import DOCS, PAGES
from tests.serving import environment
from threadyard.specs.agentapp import AgentAppSpec


def test_the_generated_pages_are_current_and_describe_every_name(tmp_path):
    copy = shutil.copytree(DOCS / "reference", tmp_path / "reference")
    variables = environment(PYTHONPATH=str(DOCS.parent / ".ci"))

    done = subprocess.run([sys.executable, "-m", "manual", copy], env=variables, capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
    stale = [page.name for page in copy.iterdir() if page.read_text() != (DOCS / "reference" / page.name).read_text()]
    assert stale == [], "Run: make reference"


def test_every_agentapp_in_the_manual_is_valid():
    texts = [page.read_text() for page in (*PAGES.values(), DOCS.parent / "README.md")]
    blocks = [block for text in texts for block in re.findall(r"^```yaml.*\n((?s:.*?))^```$", text, re.MULTILINE)]
    manifests = [each for block in blocks if "\nkind: AgentApp\n" in block for each in yaml.safe_load_all(block)]
    specs = [each["spec"] for each in manifests if each["kind"] == "AgentApp"]
    assert len(specs) > 5
    for spec in specs:
        AgentAppSpec.model_validate(spec)
