"""The plan follows what teaches, and hangs on nothing but the cases before it."""

from collections import Counter

import pytest

from fuzz.campaign.steering import EPOCH, Steering
from generators.families import draw_case
from generators.plan import MOST_EMPHASIS, USUAL_EMPHASIS
from tests.commands import tvm_fuzz
from tests.support import json_lines
from triage.corpus.runs import CaseRecord


def after_an_epoch(*kinds):
    """The plan, after cases of each kind in turn."""
    steering = Steering()
    for index in range(EPOCH):
        fields = {"family": "graph", "verdict": "pass", "novel": (f"dtype {index}",)}
        steering.add(CaseRecord(case=index, **fields | kinds[index % len(kinds)]))
    return dict(steering.emphasis(2 * EPOCH))


def test_what_shows_something_new_gains_on_what_does_not():
    plan = after_an_epoch({"operators": ("exp",)}, {"operators": ("abs",), "novel": ()})
    assert plan["operator abs"] < USUAL_EMPHASIS < plan["operator exp"]
    assert plan["operator sort"] == MOST_EMPHASIS


def test_what_keeps_failing_in_one_way_loses():
    failing = {"family": "matvec", "verdict": "finding", "symptom": "crash: again"}
    plan = after_an_epoch({}, failing)
    assert plan["family matvec"] < USUAL_EMPHASIS < plan["family graph"]


def test_a_failure_that_the_run_has_met_teaches_nothing_by_its_new_combinations():
    failing = {"family": "matvec", "verdict": "finding", "symptom": "crash: again"}
    rich = failing | {"novel": ("dtype a", "shape a", "rule a", "fused a", "ptx a")}
    assert after_an_epoch({}, rich)["family matvec"] < USUAL_EMPHASIS


def test_what_taught_lately_gains_on_what_taught_as_much_long_ago():
    steering, epochs = Steering(), 20
    for index in range(epochs * EPOCH):
        family = ("sub-byte", "schedule")[index % 2]
        teaches = (family == "schedule") == (index >= epochs * EPOCH / 2)
        novel = (f"dtype {index}",) * teaches
        steering.add(CaseRecord(case=index, family=family, verdict="pass", novel=novel))
    plan = dict(steering.emphasis(24 * EPOCH))
    assert plan["family sub-byte"] < USUAL_EMPHASIS < plan["family schedule"]


def test_a_plan_waits_for_the_epoch_two_back():
    steering = Steering()
    assert steering.emphasis(2 * EPOCH - 1) == ()
    assert steering.emphasis(2 * EPOCH) is None


def test_the_strategies_follow_the_plan():
    emphasis = (("dtype float32", 1), ("dtype int32", 16), ("family sub-byte", 1))

    def drawn(emphasis):
        cases = [draw_case(["graph", "sub-byte"], 1, 9 * n, 1, emphasis) for n in range(150)]
        return Counter(name for family, case in cases for name in (family, case.inputs[0].dtype))

    usual, steered = drawn(()), drawn(emphasis)
    assert steered["int32"] > 2 * usual["int32"]
    assert steered["float32"] < usual["float32"]
    assert steered["sub-byte"] < usual["sub-byte"]


@pytest.mark.slow
def test_a_steered_run_is_the_same_in_two_jobs_as_resumed_in_one(tmp_path):
    def journal(out, jobs, cases):
        run = ["run", "--stock", "--no-reduce", "--family", "zero-extent", "--seed", 1, "--resume"]
        tvm_fuzz(*run, "--out", out, "--jobs", jobs, "--cases", cases, cwd=tmp_path)
        lines = json_lines((tmp_path / out / "journal.jsonl").read_text())
        return [line | {"elapsed_s": 0, "cpu_s": 0} for line in lines]

    whole = journal("whole", 2, 2 * EPOCH + 10)
    journal("resumed", 1, EPOCH - 7)
    assert journal("resumed", 1, 2 * EPOCH + 10) == whole
    assert [line["case"] for line in whole if "plan" in line] == [2 * EPOCH]
