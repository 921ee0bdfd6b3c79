"""Every shipped entry, on the quick route. `tvm-fuzz replay` takes TVM's own, which is slower."""

import shutil

import pytest

from fuzz.cli.replay import replay_entry
from oracles.outcome import Setup
from tests.commands import python
from tests.support import QUICK, showing
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus

CORPUS = Corpus(SHIPPED)
# `python -m benchmarks.mended` tries the duplicates too.
OWN = [entry for entry in CORPUS.entries.values() if not entry.merged_into]
BY_KIND = {
    kind: entry
    for entry in OWN
    for kind in (entry.case.program.type, entry.kind)
    if entry.status == "open" and entry.cause.fix and not entry.flaky_rate
    # To confirm a hang takes minutes.
    if entry.kind != "hang"
}


def each_of(entries):
    """PyTorch takes seconds to load, so one process gets all that need it."""
    marks = {"torch": pytest.mark.xdist_group("torch")}
    cases = [
        pytest.param(e, id=e.id[-6:], marks=marks.get(e.case.program.type, ())) for e in entries
    ]
    return pytest.mark.parametrize("entry", cases)


@each_of(OWN)
def test_an_entry_does_what_is_recorded_and_its_own_fix_or_witness_takes_it(sandbox, entry):
    if lack := entry.case.program.lack:
        pytest.skip(lack)
    replayed = replay_entry(sandbox, entry, QUICK)
    if replayed.change != "none":
        # It passes outputs that equal the reference, even where a wide bound would leave a doubt.
        replayed = replay_entry(sandbox, entry, Setup())
    assert replayed.change == "none", replayed.describe()
    if not entry.cause:
        return
    if fix := entry.cause.fix:
        assert replayed.outcome.is_sound
        assert fix in replayed.outcome.fixes
    if witness := entry.cause.witness:
        seen_by = sandbox.diagnose(entry.case, replayed.outcome, QUICK, "part").witnesses
        assert seen_by == (witness,)


@each_of({entry.id: entry for entry in BY_KIND.values()}.values())
def test_each_kind_of_bug_and_each_kind_of_program_shows_without_its_fix(sandbox, entry):
    """`tvm-fuzz replay --stock` tries every entry without our fixes."""
    if lack := entry.case.program.lack:
        pytest.skip(lack)
    assert sandbox.judge(entry.case, showing(entry).but(quick=True)).shows(entry.symptom)


@pytest.mark.slow
def test_pytest_replays_a_folder_and_fails_the_entry_whose_record_is_untrue(tmp_path):
    true, untrue = (CORPUS.get(name).id for name in ("f37e00", "5289fb"))
    shutil.copytree(CORPUS.folders[true], tmp_path / true)
    Corpus(tmp_path).update(untrue, lambda entry: entry.but(status="fixed", outcomes=()))
    done = python("-m", "pytest", "--tvm-fuzz", "--tvm-fuzz-device=sim", "-q", cwd=tmp_path)
    assert "1 failed, 1 passed" in done.stdout
    assert f"on stock TVM: {untrue}: REGRESSION" in done.stdout
