"""Properties of how values are stored, for any series of changes on any branches."""

import pickle

from hypothesis import given, settings
from hypothesis import strategies as st

from threadyard.storage.history import diffs

ITEMS = st.sampled_from(["a" * 300, "b" * 300, "c" * 300, "short"])
VALUES = ITEMS | st.lists(ITEMS, max_size=6) | st.dictionaries(st.sampled_from("xyz"), ITEMS)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.tuples(VALUES, st.integers(0, 9)), max_size=10))
def test_every_version_is_read_back_and_only_new_items_are_written(changes):
    table, versions = [], [(None, None)]
    for value, parent in changes:
        if parts := diffs.split(value, pickle.dumps):
            before = versions[parent % len(versions)][1]
            stored, new = diffs.diff(before, *parts, len(table))
            table += new
            versions.append((value, stored))
            had = before.items if before else []
            assert all(new.count(item) == max(parts[1].count(item) - had.count(item), 0) for item in parts[1])

    for value, stored in versions[1:]:
        read = diffs.joined(diffs.gathered(stored.ref, dict(enumerate(table))), pickle.loads)
        assert repr(read) == repr(value)
