"""What waits in a corpus, and which runs take it up."""

import json

import pytest

from fuzz.campaign import tasks
from fuzz.campaign.backlog import Backlog, Draw, Failure
from generators.families import draw_case
from generators.programs.script import WholeScript
from oracles.outcome import IMPORTED, Baseline, Outcome, Patch, Setup, Symptom
from tests.commands import tvm_fuzz
from tests.support import ROOT, chain, json_lines, tensor
from triage.corpus.store import Corpus
from triage.corpus.upgrade import upgraded
from triage.matching import Known

CASE = chain(tensor((3,)), "negative")
CRASH = Outcome(
    verdict="finding", symptom=Symptom(kind="crash", stage="build", message="m"), tvm="0.27.0.post1"
)


@pytest.fixture
def backlog(tmp_path):
    return Backlog(Corpus(tmp_path / "corpus", with_shipped=False))


def test_a_failure_that_format_1_left_waiting_is_taken_up_once(tmp_path, backlog):
    path = min((ROOT / "tests/stored/format-1/corpus").glob("*/entry.json"))
    entry = json.loads(path.read_text())
    old = {"case": entry["case"], "outcome": entry["evidence"], "setup": entry["found_with"]}
    (pending := tmp_path / "corpus/.pending").mkdir(parents=True)
    (pending / "0123456789abcdef.json").write_text(json.dumps(old))

    expected = Failure.model_validate(upgraded(old))
    failures, problems = backlog.load(expected.setup, expected.outcome.tvm)
    [failure] = failures.values()
    assert (failure, problems) == (expected, [])
    backlog.save(failure)
    assert len(list(pending.iterdir())) == 1
    backlog.discard(failure)
    assert not list(pending.iterdir())


def test_a_failure_waits_for_its_own_setup_and_files(backlog):
    own = Setup(tvm=IMPORTED, patches=(Patch(name="a.py", source="1"),), against=Baseline())
    backlog.save(Failure(case=CASE, outcome=CRASH, setup=own))
    edited = (Patch(name="a.py", source="2"),)
    changes = (
        {"patches": ()},
        {"patches": edited},
        {"fixes": False},
        {"tvm": None},
        {"against": None},
    )
    assert not any(backlog.load(own.but(**change), CRASH.tvm)[0] for change in changes)
    assert not backlog.load(own, "0.27.0.post1@edited")[0]
    assert backlog.load(own, CRASH.tvm)[0]


@pytest.mark.slow
def test_a_plain_run_executes_nothing_that_waits(tmp_path, backlog):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    script = CASE.but(program=WholeScript(text=code), inputs=())
    draw = Draw(families=("graph",), seed=1, index=0, scale=1, emphasis=())
    patched = Setup(patches=(Patch(name="deleted.py", source=code),), against=Baseline())
    backlog.save(Failure(case=CASE, outcome=CRASH, setup=patched))
    backlog.save(Failure(case=script, outcome=CRASH, setup=Setup()))
    backlog.save(
        Failure(case=script.built_with(opt_level=0), outcome=CRASH, setup=Setup(), draw=draw)
    )

    run = "run --family target-attrs --seed 1 --cases 1 --jobs 1 --device sim --skip-code --json"
    done = tvm_fuzz(*run.split(), cwd=tmp_path)
    assert (done.returncode, json_lines(done.stdout)[-1]["pending"]) == (0, 0), done.stderr
    assert not (tmp_path / "ran").exists()
    assert "holds a script" in done.stderr
    assert len([*tmp_path.glob("corpus/.pending/*")]) == 2


def test_a_waiting_case_that_is_code_is_reduced_if_it_can_be_drawn_again(sandbox):
    draw = Draw(families=("indices",), seed=1, index=1, scale=1, emphasis=())
    case = draw_case(*dict(draw).values())[1]
    source = "import tvm\ntvm.sym.Analyzer.__init__ = lambda self: 1 / 0"
    setup = Setup(patches=(Patch(name="a.py", source=source),))
    failure = Failure(case=case, outcome=sandbox.judge(case, setup), setup=setup, draw=draw)
    assert case.program.is_code
    assert tasks.triage_redrawn(sandbox, failure, Known()).found[0].finding.kind == "crash"
