"""The plan follows what teaches, and hangs on nothing but the cases before it."""

import random
import time
from collections import Counter
from types import SimpleNamespace

from fuzz.campaign.coordinator import Coordinator
from fuzz.campaign.folder import RunFolder
from fuzz.campaign.progress import Progress
from fuzz.campaign.steering import EPOCH, Steering
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.owners import OwnerHere
from fuzz.sandbox.pool import LocalPool
from generators.families import draw_case
from generators.plan import MOST_EMPHASIS, USUAL_EMPHASIS
from tests.support import PASSES, chain, tensor
from tests.triage.reports.samples import settings
from triage.corpus.runs import CaseRecord
from triage.corpus.store import Corpus

OPERATORS = ("exp", "abs", "negative")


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


class StandIn(Sandbox):
    """It draws by the plan, and answers after a time that nothing else depends on."""

    def call(self, request):
        draw = request.answer(SimpleNamespace(draw=dict))
        weights = [dict(draw["emphasis"]).get(f"operator {op}", USUAL_EMPHASIS) for op in OPERATORS]
        [op] = random.Random(draw["index"]).choices(OPERATORS, weights)
        return "graph", chain(tensor((draw["index"] + 1,)), op)

    def judge(self, case, setup):
        time.sleep(random.uniform(0, 0.002))
        is_novel = case.program.operators() == ("exp",)
        return PASSES.but(forms=(f"form {case.inputs[0].size}",) * is_novel)


def test_a_steered_run_is_the_same_in_eight_jobs_as_resumed_in_one(tmp_path, monkeypatch):
    monkeypatch.setattr("fuzz.sandbox.owners.Sandbox", StandIn)
    corpus = Corpus(tmp_path / "corpus", with_shipped=False)

    def journal(out, jobs, cases):
        asked, folder = (
            settings(corpus, text=PASSES.tvm).but(cases=cases, steer=True),
            RunFolder(tmp_path / out),
        )
        folder.open(asked)
        with LocalPool(jobs, owner=OwnerHere) as pool:
            Coordinator(asked, folder, corpus, pool, Progress(), time.monotonic()).run()
        folder._lock.release()
        return [each.but(elapsed_s=0, cpu_s=0) for each in folder.records()]

    whole = journal("whole", 8, 6 * EPOCH)
    journal("resumed", 1, 3 * EPOCH - 7)
    assert journal("resumed", 1, 6 * EPOCH) == whole
    assert [each.case // EPOCH for each in whole if each.plan] == [2, 3, 4, 5]
    first, last = (Counter(each.operators for each in part) for part in (whole[:100], whole[-100:]))
    assert last["exp",] > 1.5 * first["exp",]
