"""What two real replicas export, with every kind of telemetry switched on."""

import json
import re
import secrets

import httpx
import pytest

from tests.client import thread_path
from tests.replicas.fleet import TOKEN, Fleet, settled
from tests.serving import MODEL_KEY, until
from tests.telemetry.queries import samples
from tests.telemetry.receiver import Receiver
from threadyard.testing import Script

PRIVATE = "my private words"
ROUTE = "/coder#agent"


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres, scripted, receiver):
    scripted.add(
        Script()
        .user("observe a greeting")
        .reply("Hello.")
        .user("observe a command")
        .call("runBash", command=f"sh -c 'echo {PRIVATE}; exit 3'")
        .reply("Done.")
    )
    fleet = Fleet(tmp_path_factory.mktemp("fleet"), postgres.new_database(), scripted.url)
    fleet.start(
        2,
        THREADYARD_METRICS_PORT="0",
        THREADYARD_LOG_FORMAT="json",
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
        OTEL_BSP_SCHEDULE_DELAY="50",
        LANGSMITH_TRACING="true",
        LANGSMITH_ENDPOINT=receiver.url,
        LANGSMITH_API_KEY="lsv2-for-the-stand-in",
        LANGSMITH_PROJECT="observed",
    )
    yield fleet
    fleet.close()


@pytest.fixture
async def api(fleet):
    async with fleet.servers[0].client(TOKEN) as api:
        yield api


def scrape(server):
    port = re.search(r"Metrics are at port (\d+)", server.log)[1]
    return httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text


def increases(server):
    """Gives a function that says how much the matching series have grown since now."""
    before = samples(scrape(server))

    def increase(name, **labels):
        def total(found):
            return sum(s.value for s in found if s.name == f"threadyard_{name}" and labels.items() <= s.labels.items())

        return total(samples(scrape(server))) - total(before)

    return increase


def log_of(server, thread):
    lines = map(json.loads, server.log.splitlines())
    return [line for line in lines if line.get("thread_id") == thread and line["logger"] != "threadyard.audit"]


def traced(api):
    api.headers["traceparent"] = f"00-{(trace := secrets.token_hex(16))}-{'1' * 16}-01"
    return trace


async def test_a_turn_is_counted_and_timed_and_no_label_names_its_thread(fleet, api, thread):
    increase = increases(fleet.servers[0])
    await api.get("/healthz")
    await api.turn(thread, f"observe a command {PRIVATE}")

    assert increase("runs_total") == increase("runs_total", route=ROUTE, outcome="completed") == 1
    assert increase("http_responses_total") == increase("http_responses_total", status="200") == 1
    assert 0 < increase("first_token_seconds_sum") < increase("run_seconds_sum")
    assert increase("first_token_seconds_count") == 1
    assert increase("model_call_seconds_count", model="gpt-5.4-mini", outcome="ok") == 2
    assert 0 < increase("model_tokens_total", direction="output") < increase("model_tokens_total", direction="input")
    assert increase("tool_call_seconds_count", tool="runBash", outcome="ok") == 1
    assert 0 < increase("sandbox_seconds_sum", operation="command") < increase("tool_call_seconds_sum")
    assert increase("sandbox_seconds_count", operation="open", outcome="ok") == 1
    assert thread not in scrape(fleet.servers[0])


async def test_each_way_of_ending_has_its_outcome(fleet, api, scripted, thread):
    scripted.add(Script().user("observe a pause").call("runBash", command="rm x"))
    scripted.add(Script().user("observe a refusal").fail(403).reply("Never."))
    scripted.add(Script().user("observe a wait").hold("observed").reply("Never."))
    scripted.add(Script().user("observe an invention").call(f"made_up_{thread[-8:]}").reply("Sorry."))
    increase = increases(fleet.servers[0])
    for text in ("a pause", "a refusal", "an invention"):
        await api.turn(f"{thread} {text}", f"observe {text}")
    async with api.watch(thread, "observe a wait"):
        await scripted.until_held("observed")
        assert increase("runs_in_flight") == 1
        await api.post(f"{thread_path(thread)}/cancel")

    assert [increase("runs_total", outcome=each) for each in ("parked", "failed", "cancelled")] == [1, 1, 1]
    assert [increase("model_call_seconds_count", outcome=each) for each in ("error", "cancelled")] == [1, 1]
    assert increase("tool_call_seconds_count", tool="runBash", outcome="paused") == 1
    assert increase("tool_call_seconds_count", tool="unknown", outcome="error") == 1
    assert increase("runs_in_flight") == 0


async def test_one_trace_runs_from_the_client_through_a_forward_to_the_model_and_the_sandbox(
    fleet, api, receiver, thread
):
    await api.turn(thread, "observe a greeting")
    increase = increases(fleet.servers[1])
    async with fleet.servers[1].client(TOKEN) as other:
        trace = traced(other)
        await other.turn(thread, f"observe a command {PRIVATE}")
    await until(lambda: len(receiver.spans(trace)) == 9)
    spans = {span.id: span for span in receiver.spans(trace)}

    def lineage(span):
        return [*lineage(spans[span.parent]), span.name] if span.parent in spans else [span.name]

    request = "POST /threads/{thread_id}/runs/stream"
    run = [request, "forward", request, f"invoke_agent {ROUTE}"]
    assert sorted(lineage(span)[4:] for span in spans.values() if lineage(span)[:4] == run) == [
        [],
        ["chat gpt-5.4-mini"],
        ["chat gpt-5.4-mini"],
        ["execute_tool runBash"],
        ["execute_tool runBash", "sandbox command"],
        ["execute_tool runBash", "sandbox open"],
    ]
    named = {span.name: span.attributes for span in spans.values()}
    assert named[run[-1]]["gen_ai.conversation.id"] == thread
    assert named[run[-1]]["service.name"] == "fleet"
    assert named["forward"]["service.instance.id"] != named[run[-1]]["service.instance.id"]
    assert named["chat gpt-5.4-mini"]["gen_ai.usage.output_tokens"] > 0
    assert named["sandbox command"]["process.exit.code"] == 3
    assert increase("forwards_total") == increase("forwards_total", outcome="ok") == 1
    assert not re.search(f"{PRIVATE}|{TOKEN}|{MODEL_KEY}".encode(), b"".join(receiver.bodies["/v1/traces"]))


@pytest.mark.parametrize("thread", ['line\nbreak "é" %s'])
async def test_a_failure_is_one_json_line_with_its_thread_run_and_trace(fleet, api, receiver, thread):
    trace = traced(api)
    answer = await api.wait(thread, f"unscripted, so the model quotes {MODEL_KEY}")

    cause, end = log_of(fleet.servers[0], thread)
    assert (cause["level"], end["level"]) == ("WARNING", "INFO")
    assert "quotes [redacted]" in cause["message"]
    assert end["message"].startswith("Run failed after ")
    assert {(line["run_id"], line["route"], line["trace_id"]) for line in (cause, end)} == {
        (answer.headers["x-run-id"], ROUTE, trace)
    }
    await until(lambda: len(receiver.spans(trace)) == 3)
    assert all(span.failed for span in receiver.spans(trace))
    assert MODEL_KEY.encode() not in b"".join(receiver.bodies["/v1/traces"])


async def test_a_files_name_stays_out_of_its_requests_span(api, receiver, thread):
    trace = traced(api)
    await api.get(f"{thread_path(thread)}/file?path=diagnosis.txt")
    (span,) = await until(lambda: receiver.spans(trace))
    assert "diagnosis" not in str(span)


async def test_langsmith_gets_the_turn_under_its_route_and_thread_and_no_credential(api, receiver, thread):
    await api.turn(thread, "observe a greeting")

    def sent():
        return b"".join(body for path, bodies in receiver.bodies.items() if "runs" in path for body in bodies).decode()

    await until(lambda: f'"thread_id":"{thread}"' in sent())
    assert f'"name":"{ROUTE}"' in sent()
    assert '"session_name":"observed"' in sent()
    assert TOKEN not in sent()


async def test_a_takeover_is_counted_and_a_stopping_replica_sends_its_last_spans(fleet, scripted, receiver, thread):
    scripted.add(Script().user("observe a handover").hold("handing").reply("Done."))
    heir, leaver = fleet.servers
    increase = increases(heir)
    async with leaver.client(TOKEN) as api:
        trace = traced(api)
        async with api.watch(thread, "observe a handover"):
            await scripted.until_held("handing")
            assert leaver.stop() == 0
    scripted.release("handing")
    async with heir.client(TOKEN) as api:
        await settled(api, thread)

    assert (increase("takeovers_total"), increase("first_token_seconds_count")) == (1, 0)
    assert log_of(heir, thread)[0]["message"] == "Taking over the run"
    assert "handed_over" in [span.attributes.get("threadyard.outcome") for span in receiver.spans(trace)]
