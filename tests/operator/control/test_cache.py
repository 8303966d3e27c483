from hypothesis import given, settings
from hypothesis import strategies as st

from tests.operator.objects import make
from threadyard_operator.control.cache import Store
from threadyard_operator.control.kinds import PODS, THREADS
from threadyard_operator.control.objects import Unreadable

# One name's life: made, changed, deleted, made again, changed.
HISTORY = [("put", "old", 1), ("put", "old", 2), ("remove", "old", 3), ("put", "new", 4), ("put", "new", 5)]


@settings(derandomize=True)
@given(st.integers(1, 5).flatmap(lambda n: st.tuples(st.just(n), st.permutations(HISTORY[:n] * 2))))
def test_the_order_in_which_events_and_answers_arrive_does_not_matter(delivery):
    length, arrivals = delivery
    store = Store()
    index = store.index(lambda pod: pod.namespace)
    for action, uid, version in arrivals:
        getattr(store, action)(make(PODS, uid=uid, version=version))
    action, uid, version = HISTORY[length - 1]
    expected = [(uid, version)] if action == "put" else []
    assert [(pod.uid, pod.version) for pod in store.all()] == expected
    assert index["ns"] == store.all()


def test_a_list_drops_what_it_lacks_but_not_what_was_made_after_it():
    store = Store()
    for name, version in [("listed", 1), ("missed-deletion", 2), ("newer", 9)]:
        store.put(make(PODS, name, version))
    store.keep_only(["uid-listed"], as_of=5)
    store.put(make(PODS, "missed-deletion", 3))
    assert [pod.name for pod in store.all()] == ["listed", "newer"]


def test_an_object_whose_label_is_put_back_returns():
    store = Store()
    store.put(make(PODS, version=1))
    store.remove(make(PODS, version=2))
    store.put(make(PODS, version=3))
    assert store.get("ns", "a").version == 3


def test_a_spec_that_cannot_be_read_is_kept_with_the_reason():
    thread = make(THREADS, spec={"threadId": "a", "fromTheFuture": True})
    assert thread.spec == Unreadable("fromTheFuture: Extra inputs are not permitted")
