import json

import pytest

from tests.cli.running import cli
from tests.serving import MODEL_KEY, write_app
from threadyard import evals
from threadyard.errors import StartupError
from threadyard.evals import Case, Eval, Report, gate, run_eval
from threadyard.evals.datasets import read_cases
from threadyard.memory import Record
from threadyard.testing import Script

AGENT = {"src/app/a/agent.yaml": "model: gpt-5.4-mini\nmemory: {scope: [route]}"}
LINES = '{"input": "é\u2028"}\n{"input": {"n": 1}, "expected": [2]}\n'
RECORDED = """
from threadyard.evals import Eval, llm_judge

quality = Eval(name="quality", dataset="cases.jsonl", scorers=[llm_judge("Is {{output}} kind?")], threshold=0.9)
"""


def test_each_scorer_passes_and_fails(tmp_path):
    async def short(run, _):
        return evals.Score(score=len(run.text) < 12, label="short")

    scorers = [
        *(
            evals.exact_match(),
            evals.contains("tea"),
            evals.regex(r"^\["),
            evals.json_equals(lambda run: json.dumps(json.loads(run.text))),
        ),
        *(
            evals.tool_called("recall", {"query": "tea"}),
            evals.tokens_under(20),
            evals.custom(short),
            evals.llm_judge("Is {{output}} right?"),
        ),
        *(evals.memory_recalled(["m1"]), evals.memory_fresh("tea"), evals.memory_isolated("secret")),
    ]
    good = (
        Script().user("q").call("recall", query="tea").reply('["tea"]').user(system="You grade").reply('{"score": 1}')
    )
    bad = (
        Script()
        .user("q")
        .usage(input=1, output=20)
        .reply("No idea at all, sorry.")
        .user(system="You grade")
        .reply("Five stars!")
    )
    cases = [
        Case(
            input="q", expected='["tea"]', script=good, memories=[Record(id="m1", namespace="route=/a", content="tea")]
        ),
        Case(input="q", expected="tea", script=bad, memories=[Record(namespace="route=/a", content="a secret")]),
        {"input": "unscripted"},
    ]

    report = run_eval(Eval(name="all", dataset=lambda: cases, scorers=scorers), write_app(tmp_path, AGENT))

    assert [{each.score for each in case.scores.values()} for case in report.cases] == [{1}, {0}, {0}]
    assert not any(each.label == "error" for case in report.cases for each in case.scores.values())
    assert "No turn of the script" in report.cases[2].error
    assert (report.gated, report.passed) == (False, True)


@pytest.mark.parametrize(
    ("passing", "failing"),
    [
        (gate.mean(0.7), gate.mean(0.71)),
        (gate.pass_rate(0.5), gate.pass_rate(0.6)),
        (gate.every_case(0.4), gate.every_case(0.5)),
        (gate.any(gate.per_scorer(), gate.mean(0)), gate.all(gate.per_scorer(), gate.mean(0))),
        (gate.all(gate.mean(0), gate.mean(0)), gate.any(gate.mean(1), gate.mean(1))),
    ],
)
def test_gates(passing, failing):
    cases = [{"name": "a", "scores": {}, "mean": mean, "passed": mean > 0.5} for mean in (1, 0.4)]
    report = Report(name="r", cases=cases, by_scorer={"s": {"mean": 0.7, "threshold": 0.8}}, mean=0.7 - 1e-16)

    assert passing(report) is None
    assert "under" in failing(report)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dataset_is_read_as_people_save_it(tmp_path, encoding):
    array = "[" + LINES.replace("}\n{", "},\n{") + "]"
    for name, text in {"a.JSONL": LINES.replace("\n", "\r\n\r\n"), "b.json": array}.items():
        (tmp_path / name).write_bytes(text.encode(encoding))

        assert read_cases(tmp_path / name) == [Case(input="é\u2028"), Case(input={"n": 1}, expected=[2])]


def test_every_bad_line_is_reported_by_its_number(tmp_path):
    (file := tmp_path / "a.jsonl").write_text(LINES + '\n{"input": }\n{"inptu": "x"}\n{"input": "a", "input": "b"}\n')

    with pytest.raises(StartupError) as raised:
        read_cases(file)

    assert [next(word for word in each.split("line ")[1]) for each in raised.value.problems] == ["4", "5", "6"]


def test_recording_covers_the_judge_and_a_failed_gate_fails_the_command_and_keeps_the_fixtures(tmp_path, scripted):
    scripted.add(
        Script().user("be kind").reply("Gladly.").user(system="You grade").reply('{"score": 0.5, "reason": "Curt."}')
    )
    write_app(
        tmp_path,
        AGENT | {"src/app/a/evals/quality.py": RECORDED, "src/app/a/evals/cases.jsonl": '{"input": "be kind"}'},
    )

    table = cli(
        tmp_path,
        "eval",
        "--record",
        "--report",
        "out/r.json",
        status=1,
        OPENAI_BASE_URL=scripted.url,
        OPENAI_API_KEY=MODEL_KEY,
    )
    replayed = json.loads(cli(tmp_path, "eval", "--json", status=1).stdout)

    assert "FAIL quality: the mean is 0.5, under 0.9" in table.stdout
    assert replayed == json.loads((tmp_path / "out/r.json").read_text())
    assert replayed["evals"][0]["cases"][0]["scores"]["llm_judge"] == {"score": 0.5, "reason": "Curt."}
