"""From one failing case to its signature and, if that is new, a corpus entry."""

from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from generators.case import Case
from triage.blame import blame, find_culprit
from triage.entry import Entry, Seen
from triage.outcome import Judge, Kind, Outcome, Setup, Symptom
from triage.reducer import BUDGET, Reducer
from triage.signature import entry_id, signature, title

_CONFIRMATIONS = 2
_TRIES_FOR_A_RATE = 10
# Each costs a reduction of its own.
_OTHERS_KEPT = 3


class Finding(NamedTuple):
    signature: str
    kind: Kind
    title: str
    # Operators left after reduction.
    nodes: int
    # None where the signature was known, or an entry was not asked for.
    entry: Entry | None = None


class Known(NamedTuple):
    """Signatures in the corpus."""

    now: Container[str] = ()
    # Before the run began. Unlike `now`, it does not depend on which reduction ended first.
    at_start: Container[str] = ()


class _Reduced(NamedTuple):
    finding: Finding
    reducer: Reducer
    evidence: Outcome
    rate: float
    # Empty where experiments would prove nothing.
    culprit: str


def identify(case: Case, outcome: Outcome, setup: Setup, judge: Judge) -> Finding:
    """The signature, for no more work than it takes."""
    symptom = outcome.symptom
    assert symptom is not None
    if symptom.silent:
        return _reduce(case, outcome, setup, judge).finding
    return Finding(str(symptom), symptom.kind, title(symptom, case), len(case.program.operators()))


def investigate(
    case: Case, outcome: Outcome, setup: Setup, judge: Judge, known: Known
) -> list[Finding]:
    """This failure's finding, then those of the other bugs that its reduction met."""
    own = _reduce(case, outcome, setup, judge)
    findings = [_with_entry(own, setup, judge, known.now)]
    for other_case, other in list(own.reducer.others.values())[:_OTHERS_KEPT]:
        is_silent = other.symptom is not None and other.symptom.silent
        # It would take a reduction to learn what a known bug's own reduction has met before.
        if is_silent and own.finding.signature in known.at_start:
            continue
        if not is_silent and str(other.symptom) in known.now:
            findings.append(identify(other_case, other, setup, judge))
        else:
            reduced = _reduce(other_case, other, setup, judge)
            findings.append(_with_entry(reduced, setup, judge, known.now))
    return findings


def _reduce(case: Case, outcome: Outcome, setup: Setup, judge: Judge) -> _Reduced:
    symptom = outcome.symptom
    assert symptom is not None
    # Every try of a hang takes minutes, and the sandbox has made it repeat already.
    is_hang = symptom.kind == "hang"
    rate = 1.0 if is_hang else _rate(case, outcome, setup, judge)
    reducer = Reducer(case, outcome, lambda each: judge(each, setup), 0 if is_hang else BUDGET)
    reducer.run()
    best = _as_run(reducer.best, outcome)
    traced = outcome if is_hang else judge(best, setup.but(trace=True))
    evidence = traced if traced.shows(symptom) else reducer.outcome
    # An experiment that passes says nothing of a failure that comes and goes.
    culprit = find_culprit(best, evidence, setup, judge) if rate == 1 and not is_hang else ""
    finding = Finding(
        _simulated_signature(best, symptom, setup, judge) or signature(symptom, best, culprit),
        symptom.kind,
        title(symptom, best, culprit),
        len(best.program.operators()),
    )
    return _Reduced(finding, reducer, evidence, rate, culprit)


def _as_run(case: Case, outcome: Outcome) -> Case:
    """A GPU runs every case as its own architecture, whichever the case names."""
    return case.but(build=case.build.but(arch=outcome.card_arch or case.build.arch))


def _simulated_signature(case: Case, symptom: Symptom, setup: Setup, judge: Judge) -> str:
    """A GPU says little, and says it differently: the simulator names whatever it sees too."""
    if setup.device == "sim" or not symptom.silent:
        return ""
    simulator = setup.but(device="sim")
    outcome = judge(case, simulator)
    return identify(case, outcome, simulator, judge).signature if outcome.symptom else ""


def _with_entry(reduced: _Reduced, setup: Setup, judge: Judge, known: Container[str]) -> Finding:
    finding, reducer, evidence, rate, culprit = reduced
    if finding.signature in known:
        return finding
    case = _as_run(reducer.best, evidence)
    entry = Entry(
        id=entry_id(finding.signature),
        title=finding.title,
        signatures=(finding.signature,),
        flaky_rate=rate if rate < 1 else None,
        blame=blame(case, evidence, culprit, setup, judge) if culprit else None,
        evidence=evidence.but(passes=()),
        found_with=_portable(setup),
        case=case,
        nearest_pass=reducer.nearest_pass and _as_run(reducer.nearest_pass, evidence),
    )
    others = {setup.stock, setup.stock.but(fixes=True)} - {setup}
    # Our fixes are not made for someone's own build.
    others = {other for other in others if not other.fixes or entry.found_with == setup}
    others |= {each.but(device="sim") for each in (setup, *others)} - {setup}
    seen = [Seen.of(judge(case, other), other) for other in others]
    return finding._replace(entry=entry.having_seen(Seen.of(evidence, setup), *seen))


def _portable(setup: Setup) -> Setup:
    """A folder means nothing on another machine; the evidence names the TVM's commit."""
    return setup.but(tvm=None) if setup.tvm and Path(setup.tvm).is_absolute() else setup


def _rate(case: Case, outcome: Outcome, setup: Setup, judge: Judge) -> float:
    repeats = [True]
    while len(repeats) < (1 + _CONFIRMATIONS if all(repeats) else _TRIES_FOR_A_RATE):
        repeats.append(judge(case, setup).shows(outcome.symptom))
    return sum(repeats) / len(repeats)
