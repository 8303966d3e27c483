"""The guides to the three jobs. The jobs themselves run on the cluster."""

import pytest

from tests.examples.jobs import CHECKS
from tests.manual import DOCS, app_of


@pytest.mark.parametrize("name", CHECKS)
def test_a_guide_shows_its_examples_own_files(name):
    shown = app_of(f"{name}.md")
    assert len(shown) == 2
    for path, text in shown.items():
        # The source of the repository with the bug is left out.
        assert text == (DOCS.parent / path).read_text().partition("    files:\n")[0]
