"""Keep a covering sample of a matrix in `make test`, and leave the rest of it to `make slow`."""

from collections import defaultdict

import pytest


def mark_the_unsampled_slow(items):
    """A row is a test's cases that differ only in the sampled parameter. Each row starts where the last one stopped."""
    matrices = defaultdict(lambda: defaultdict(list))
    for item in items:
        marker = item.get_closest_marker("sampled")
        parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        if marker and marker.args[0] in parameters:
            name, keep = marker.args
            del parameters[name]
            matrices[item.path, name, keep][item.originalname, repr(parameters)].append(item)

    for (_, _, keep), rows in matrices.items():
        for number, row in enumerate(rows.values()):
            for position, item in enumerate(row):
                if (position - number * keep) % len(row) >= keep:
                    item.add_marker(pytest.mark.slow)
