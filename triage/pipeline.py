"""Triage in order: confirm a failure, reduce it, blame it, match it, and make its entry."""

from collections.abc import Container
from typing import NamedTuple

from generators.case import Case
from oracles.outcome import Judge, Outcome, Setup, Symptom
from oracles.verdicts import Kind
from triage.blame.culprit import IMPORTER, LEGALISATION, blame, find_culprit, find_fix
from triage.corpus.entry import Entry, Seen
from triage.dedup.basic_operators import broken_basic_operator
from triage.dedup.signature import UNKNOWN_SHAPE, cured_by, entry_id, repaired_by, signature, title
from triage.reduce.reducer import Reducer
from triage.reduce.unsteady import cut_hang, failure_rate

# Each costs a reduction of its own.
_OTHERS_KEPT = 3
# Each operator has code of its own there. Folding legalises what it meets.
_READ_SHAPES = (IMPORTER, LEGALISATION, "pass FoldConstant")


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


def identify(case: Case, outcome: Outcome, setup: Setup, judge: Judge) -> Finding:
    """The signature, for no more work than it takes."""
    symptom = outcome.symptom
    assert symptom is not None
    if symptom.silent:
        return _Investigation(case, outcome, setup, judge).finding()
    return Finding(str(symptom), symptom.kind, title(symptom, case), len(case.program.operators()))


def investigate(
    case: Case, outcome: Outcome, setup: Setup, judge: Judge, known: Known
) -> list[Finding]:
    """This failure's finding, then those of the other bugs that its reduction met."""
    if cured := _cured_by_a_known_fix(case, outcome, setup, judge, known.at_start):
        return [cured]
    own = _Investigation(case, outcome, setup, judge)
    if own.signature not in known.at_start:
        # Even if another case has just made its entry: what this one meets must not hang on that.
        own.reducer.run()
    findings = [own.finding_unless(known.now)]
    for other_case, other in list(own.reducer.others.values())[:_OTHERS_KEPT]:
        is_silent = other.symptom is not None and other.symptom.silent
        # It would take a reduction to learn what a known bug's own reduction has met before.
        if is_silent and own.signature in known.at_start:
            continue
        if not is_silent and str(other.symptom) in known.now:
            findings.append(identify(other_case, other, setup, judge))
        else:
            findings.append(
                _Investigation(other_case, other, setup, judge).finding_unless(known.now)
            )
    return findings


def _cured_by_a_known_fix(
    case: Case, outcome: Outcome, setup: Setup, judge: Judge, known: Container[str]
) -> Finding | None:
    """Most silent failures of stock TVM are these, and two runs tell what a reduction would."""
    symptom = outcome.symptom
    if not symptom or not symptom.silent or symptom.kind == "hang":
        return None
    fix = find_fix(case, outcome, setup, judge, lambda fix: cured_by(symptom, fix) in known)
    nodes = len(case.program.operators())
    return (
        Finding(cured_by(symptom, fix), symptom.kind, title(symptom, case), nodes) if fix else None
    )


class _Investigation:
    """Confirms a failure and reduces it as far as its signature; the rest waits until it is new."""

    def __init__(self, case: Case, outcome: Outcome, setup: Setup, judge: Judge) -> None:
        self.setup, self.judge = setup, judge
        if outcome.symptom and outcome.symptom.silent:
            case, outcome = broken_basic_operator(case, outcome, setup, judge) or (case, outcome)
        assert outcome.symptom is not None
        self.first = case
        # The sandbox has made a hang repeat already.
        self.is_hang = outcome.symptom.kind == "hang"
        self.rate = 1.0 if self.is_hang else failure_rate(case, outcome, setup, judge)
        if self.is_hang:
            self.reducer = cut_hang(case, outcome, setup, judge)
        else:
            self.reducer = Reducer(case, outcome, lambda each: judge(each, setup))
            self.reducer.cut()
        self.culprit = self._examine()[1] if self.symptom.silent else ""
        fix = find_fix(self.best, self.reducer.outcome, setup, judge) if self.culprit else ""
        self.signature = self._simulated_signature() or signature(
            self.symptom, self.best, self.culprit, fix
        )

    @property
    def symptom(self) -> Symptom:
        assert self.reducer.outcome.symptom is not None
        return self.reducer.outcome.symptom

    @property
    def best(self) -> Case:
        return self._as_run(self.reducer.best)

    def finding(self) -> Finding:
        headline = title(self.symptom, self.best, self.culprit)
        nodes = len(self.best.program.operators())
        return Finding(self.signature, self.symptom.kind, headline, nodes)

    def finding_unless(self, known: Container[str]) -> Finding:
        """With an entry, unless its signature is known."""
        if self.signature in known:
            return self.finding()
        self.reducer.run()
        evidence, self.culprit = self._examine()
        case, setup, finding = self.best, self.setup, self.finding()
        entry = Entry(
            id=entry_id(self.signature),
            title=finding.title,
            signatures=(self.signature,),
            flaky_rate=self.rate if self.rate < 1 else None,
            blame=blame(case, evidence, self.culprit, setup, self.judge) if self.culprit else None,
            evidence=evidence.but(passes=()),
            found_with=setup.but(tvm=None) if setup.is_own_build else setup,
            case=case,
            nearest_pass=self.reducer.nearest_pass and self._as_run(self.reducer.nearest_pass),
        )
        others = {setup.stock}
        others |= set() if setup.is_own_build else {setup.stock.but(fixes=True)}
        others |= {each.simulated for each in (setup, *others)}
        seen = [Seen.of(self.judge(case, other), other) for other in others - {setup}]
        entry = entry.having_seen(Seen.of(evidence, setup), *seen)
        # A fix can cure a reduced case only because reduction has led it into the fix's domain.
        if entry.blame and entry.blame.fix and not self._outlives_the_fixes():
            entry = entry.but(signatures=(self.signature, repaired_by(entry.blame.fix)))
        elif cause := self._mistyped_part() or self._unknown_shape():
            entry = entry.but(signatures=(self.signature, cause))
        return finding._replace(entry=entry)

    def _mistyped_part(self) -> str:
        """The signature of an operator whose wrong dtype or shape the next one has tripped over."""
        case = self.best
        if self.symptom.silent:
            return ""
        # Inferred types are checked only where Relax is written directly.
        if case.build.opset is not None:
            direct = self.judge(case.built_with(opset=None), self.setup).symptom
            if direct and direct.is_of_an_inferred_type:
                return str(direct)
        for part in case.program.typed_parts(case):
            outcome = self.judge(part, self.setup)
            if outcome.mismatch and outcome.mismatch.what in ("dtype", "shape"):
                return identify(part, outcome, self.setup, self.judge).signature
        return ""

    def _unknown_shape(self) -> str:
        """Reduction has kept the computed parameters of one node, and a later node that fails."""
        is_early = self.symptom.kind == "crash" and self.culprit in _READ_SHAPES
        return UNKNOWN_SHAPE if is_early and self.best.program.computes_a_shape() else ""

    def _outlives_the_fixes(self) -> bool:
        return self.judge(self.first, self.setup.but(fixes=True)).shows(self.symptom)

    def _examine(self) -> tuple[Outcome, str]:
        """The best case's traced outcome, and its culprit where experiments can show one."""
        if not self.is_hang:
            traced = self.judge(self.best, self.setup.but(trace=True))
            # An experiment that passes says nothing of a failure that comes and goes.
            if traced.shows(self.symptom) and self.rate == 1:
                return traced, find_culprit(self.best, traced, self.setup, self.judge)
        return self.reducer.outcome, ""

    def _as_run(self, case: Case) -> Case:
        """A GPU runs every case as its own architecture, whichever the case names."""
        arch = self.reducer.outcome.card_arch or case.build.arch
        return case.built_with(arch=arch)

    def _simulated_signature(self) -> str:
        """A GPU says little, and says it differently: the simulator names whatever it sees too."""
        if self.setup.is_simulated or not self.symptom.silent:
            return ""
        simulator = self.setup.simulated
        outcome = self.judge(self.best, simulator)
        return (
            identify(self.best, outcome, simulator, self.judge).signature if outcome.symptom else ""
        )
