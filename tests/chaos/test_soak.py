"""One short soak, with a fault of each kind. Its evidence is then doctored, to show that each rule can fail."""

import asyncio
import copy
import json
from dataclasses import fields

import pytest

from tests.chaos import checker
from tests.chaos.checker.evidence import Evidence
from tests.chaos.checker.turns import has_succeeded
from tests.chaos.local import local_site
from tests.chaos.report import describe
from tests.chaos.schedule import LOCAL, schedule
from tests.chaos.soak import soak

pytestmark = pytest.mark.slow

# Its faults are over in 16 seconds, and the database is up for its takeovers.
SEED = 22
DOCTORS = []


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    return asyncio.run(soak(local_site, SEED, schedule(SEED, len(LOCAL)), tmp_path_factory.mktemp("chaos")))


def test_nothing_is_lost_under_a_fault_of_each_kind(evidence):
    assert checker.check(evidence) == {}, describe(evidence)
    assert {fault["kind"] for fault in evidence.events("fault")} == {*LOCAL}
    assert any(move["old_owner"] for move in evidence.moves), describe(evidence)


def breaks(rule):
    """The function doctors evidence, given also as it was, so that this rule must object."""
    return lambda doctor: DOCTORS.append(pytest.param(rule, doctor, id=doctor.__name__))


def first(rows, **wanted):
    return next(row for row in rows if wanted.items() <= row.items())


def success(evidence):
    """The run of a turn that succeeded at one go."""
    return next(
        run for run in evidence.runs if run["idempotency_key"] and run["status"] == "completed" and not run["pause"]
    )


def done(real, name):
    """A call that succeeded, in a turn that did."""
    calls = (call for call in real.calls if call.name == name and has_succeeded(real, call.script))
    return next(call for call in calls if call.results[0]["status"] == "success")


def messages_of(evidence, call):
    """The conversation as the rules will read it."""
    return evidence.conversations[call.thread, ""]


def result_of(evidence, call):
    return first(messages_of(evidence, call), id=call.results[0]["id"])


def note(evidence, change, **details):
    evidence.changes.append({"change": change, "number": 10**9, "at": 0, "process": "replica-9.9", **details})


@breaks("one_run_for_each_key")
def a_retry_starts_a_second_run(evidence, real):
    evidence.runs.append(success(evidence) | {"id": "second"})


@breaks("one_run_for_each_key")
def an_accepted_run_is_forgotten(evidence, real):
    evidence.runs.remove(success(evidence))


@breaks("one_resume_for_each_pause")
def two_answers_both_start_a_run(evidence, real):
    evidence.runs.insert(evidence.runs.index(run := success(evidence)) + 1, run | {"idempotency_key": None})


@breaks("every_run_ends_once")
def a_run_ends_twice(evidence, real):
    note(evidence, "ending", run=success(evidence)["id"], transaction=0)


@breaks("every_run_ends_once")
def a_run_never_ends(evidence, real):
    evidence.runs.append(success(evidence) | {"id": "other", "status": "running"})


@breaks("observers_agree")
def a_client_is_told_another_ending(evidence, real):
    first(evidence.record, event="ending", status="success")["status"] = "cancelled"


@breaks("observers_agree")
def a_client_gets_another_turns_reply(evidence, real):
    first(evidence.record, event="ending", status="success")["reply"] = "Something else."


@breaks("no_thread_is_left_busy")
def a_thread_stays_busy(evidence, real):
    evidence.threads[0]["status"] = "busy"


@breaks("each_message_is_there_once")
def a_message_is_added_twice(evidence, real):
    (messages := messages_of(evidence, done(real, "runBash"))).append(messages[0])


@breaks("each_message_is_there_once")
def a_message_is_lost(evidence, real):
    del messages_of(evidence, done(real, "runBash"))[0]


@breaks("every_ending_has_a_cause")
def the_database_fails_a_run(evidence, real):
    success(evidence).update(status="failed", error="The database failed: read-only.")


@breaks("every_ending_has_a_cause")
def a_run_blames_a_model_that_did_not_fail(evidence, real):
    first(evidence.record, event="model")["failures"] = []
    success(evidence).update(status="failed", error="The model call failed.")


@breaks("every_ending_has_a_cause")
def a_run_is_given_up_without_three_crashes(evidence, real):
    success(evidence).update(id="other", status="failed", error="The run was given up: the server died 3 times.")


@breaks("every_ending_has_a_cause")
def a_run_is_cancelled_unasked(evidence, real):
    evidence.runs.append(success(evidence) | {"id": "other", "idempotency_key": "other", "status": "cancelled"})


@breaks("nothing_runs_twice")
def a_command_runs_twice(evidence, real):
    files = evidence.workspaces[done(real, "runBash").thread]
    files["marks"] += files["marks"].split()[-1]


@breaks("nothing_runs_twice")
def a_charge_is_made_twice(evidence, real):
    (ledger := first(evidence.record, event="model")["ledger"]).append(ledger[0])


@breaks("what_was_reported_ran")
def a_reported_command_left_no_mark(evidence, real):
    evidence.workspaces[done(real, "runBash").thread]["marks"] = "seed\n"


@breaks("what_was_reported_ran")
def a_streamed_result_has_no_call(evidence, real):
    evidence.record.append({"event": "result", "script": "c0.0.0", "call": "other", "status": "success", "output": ""})


@breaks("nothing_runs_unasked")
def a_command_runs_before_its_call_is_stored(evidence, real):
    evidence.workspaces[done(real, "runBash").thread]["marks"] += "unknown\n"


@breaks("files_hold_their_last_version")
def a_file_is_seeded_again(evidence, real):
    call = done(real, "writeFile")
    evidence.workspaces[call.thread][call.arguments["path"]] = "seed\n"


@breaks("files_hold_their_last_version")
def a_read_finds_another_version(evidence, real):
    result_of(evidence, done(real, "readFile"))["content"] = "other\n"


@breaks("every_failed_call_has_a_cause")
def a_commands_result_is_lost(evidence, real):
    call, text = done(real, "runBash"), "Outcome unknown: the sandbox has no record of it."
    run = real.runs_of[call.script][0]["id"]
    note(evidence, "owner", run=run, old_run=run, old_owner="one", owner="another")
    result_of(evidence, call).update(status="error", content=text)


@breaks("every_failed_call_has_a_cause")
def a_command_gets_anothers_output(evidence, real):
    output = json.dumps({"stdout": "other\n", "stderr": "", "exitCode": 0})
    result_of(evidence, done(real, "runBash"))["content"] = output


@breaks("each_history_is_one_chain")
def a_history_forks(evidence, real):
    evidence.checkpoints.append(evidence.checkpoints[-1] | {"id": "sibling"})


@breaks("each_history_is_one_chain")
def a_parent_is_missing(evidence, real):
    del evidence.checkpoints[0]


@breaks("segments_are_whole")
def a_segment_is_missing(evidence, real):
    evidence.segments.pop()


@breaks("segments_are_whole")
def two_segments_overlap(evidence, real):
    evidence.segments.append(evidence.segments[-1])


@breaks("conversations_only_grow")
def a_conversation_goes_back(evidence, real):
    evidence.checkpoints.append(real.histories[done(real, "runBash").thread, ""][0])


@breaks("each_call_has_one_result")
def a_call_has_two_results(evidence, real):
    messages, result = messages_of(evidence, call := done(real, "runBash")), result_of(evidence, call)
    messages.insert(messages.index(result), result)


@breaks("each_call_has_one_result")
def a_call_has_no_result(evidence, real):
    messages_of(evidence, call := done(real, "runBash")).remove(result_of(evidence, call))


@breaks("only_owners_write")
def a_former_owner_writes(evidence, real):
    first(evidence.changes, change="write")["process"] = "replica-9.9"


@breaks("only_owners_write")
def an_owner_writes_for_a_run_that_has_ended(evidence, real):
    first(evidence.changes, change="write")["for_run"] = "earlier"


@breaks("only_owners_write")
def a_last_checkpoint_is_stored_after_its_thread_was_freed(evidence, real):
    first(evidence.changes, change="write", run=None)["transaction"] = 0


@breaks("only_owners_write")
def a_former_owner_stores_a_last_checkpoint(evidence, real):
    first(evidence.changes, change="write", run=None)["process"] = "replica-9.9"


@breaks("only_owners_write")
def an_ending_brings_another_runs_checkpoint(evidence, real):
    first(evidence.changes, change="write", run=None)["for_run"] = "earlier"


@breaks("no_living_replica_is_removed")
def a_replica_is_removed_before_any_fault(evidence, real):
    note(evidence, "removal", replica=min(real.joins), heartbeat_at=0)


@breaks("no_run_leaves_a_living_owner")
def a_run_is_taken_before_any_fault(evidence, real):
    note(evidence, "owner", thread="t", run="r", old_run="r", old_owner=min(real.joins), owner="other")


@breaks("every_fault_was_injected")
def a_fault_is_skipped(evidence, real):
    evidence.record.remove(first(evidence.record, event="fault"))


@breaks("turns_make_progress")
def few_turns_succeed(evidence, real):
    first(evidence.record, event="start")["faults"] = 10**6


@breaks("turns_make_progress")
def no_turn_ends_for_minutes(evidence, real):
    first(evidence.record, event="stop")["at"] += 120


@breaks("no_request_is_refused")
def a_request_gets_an_internal_error(evidence, real):
    evidence.record.append({"event": "refusal", "request": "POST /threads/t/runs/wait", "answer": "internal_error"})


@breaks("no_process_crashes")
def a_log_has_a_traceback(evidence, real):
    evidence.logs["model.log"] += "Traceback (most recent call last):"


@pytest.mark.parametrize(("rule", "doctor"), DOCTORS)
def test_the_checker_objects_when(evidence, rule, doctor):
    doctored = Evidence(**{field.name: copy.deepcopy(getattr(evidence, field.name)) for field in fields(Evidence)})
    [check] = (each for each in checker.RULES if each.__name__ == rule)
    doctor(doctored, evidence)
    assert {*check(doctored)} - {*check(evidence)}


def test_every_rule_is_shown_to_fail():
    assert {each.values[0] for each in DOCTORS} == {rule.__name__ for rule in checker.RULES}
