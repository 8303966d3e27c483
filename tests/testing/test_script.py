import json

import pytest

from threadyard.testing import Script

YAML = """\
contextWindows: {small: 100}
turns:
  - user: заявка
    steps:
      - fail: {status: 429, times: 2, retryAfterSeconds: 1}
        delaySeconds: 0.5
        reasoning: Hm.
        callIds: same
        empty: {times: 1}
        calls:
          - {name: readFile, arguments: {path: 🧵, limit: null}}
          - {name: runBash, arguments: '{"broken'}
      - hold: {name: end}
        breakOff: {afterChunks: 3, cleanly: true}
        stop: content_filter
        reply: "It said: "
        quoteResult: true
"""
BUILT = (
    Script()
    .context_window("small", 100)
    .user("заявка")
    .fail(429, times=2, retry_after=1)
    .delay(0.5)
    .think("Hm.")
    .call_ids("same")
    .empty(1)
    .call("readFile", path="🧵", limit=None)
    .also("runBash", '{"broken')
    .hold("end")
    .break_off(after_chunks=3, cleanly=True)
    .stop("content_filter")
    .reply("It said: ", quote_result=True)
)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("name", ["script.yaml", "script.json"])
def test_a_file_says_the_same_as_the_builder(tmp_path, name, encoding, newline):
    text = YAML if name.endswith("yaml") else json.dumps(BUILT.wire(), indent="\t")
    (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    assert Script.load(tmp_path / name) == BUILT


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("turns: [{steps: [{replies: hi}]}]", "turns.0.steps.0.replies"),
        ("turns: [{steps: [{fail: {status: 200}}]}]", "turns.0.steps.0.fail.status"),
        ("turns: [", "cannot be parsed"),
        ("", "is not a script"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, complaint):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.yaml.*{complaint}"):
        Script.load(tmp_path / "bad.yaml")


def test_a_shared_beginning_is_not_changed_by_what_is_built_on_it():
    beginning = Script().user("go").call("a")
    beginning.also("b").reply("done")
    assert beginning == Script().user("go").call("a")


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda: Script().reply("hi"), "no turn yet"),
        (lambda: Script().user().also("a"), "no answer to add to"),
        (lambda: Script().user().fail(500).fail(429), "already has fail"),
        (lambda: Script().user().call("a", "{}", path="x"), "both raw and named"),
    ],
)
def test_the_builder_refuses_what_it_would_otherwise_lose(build, complaint):
    with pytest.raises(ValueError, match=complaint):
        build()
