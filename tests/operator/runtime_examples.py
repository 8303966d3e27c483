"""The two examples of `spec.runtime` in the manual."""

import re

import yaml

from tests.manual import text_of

_BLOCKS = re.findall(r"^```yaml\n(.*?)^```$", text_of("runtime-pods.md"), re.MULTILINE | re.DOTALL)
OVERVIEW, APART = (yaml.safe_load(block)["spec"]["runtime"] for block in _BLOCKS)
