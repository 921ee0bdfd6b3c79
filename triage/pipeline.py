"""Triage in order: whose failure it is, reduction, the first bad step, matching, and its entry."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from generators.case import Case
from oracles.outcome import Outcome, Setup, Symptom
from oracles.verdicts import Kind
from triage.blame.cause import COMPUTED_SHAPE, VAGUE, Cause, cause_of, entry_id, title, without_rank
from triage.blame.experiments import Tester, blame, find_fix, find_origin
from triage.blame.steps import TORCH_IMPORTER, UNKNOWN, Depth, Diagnosis
from triage.corpus.entry import Entry, Seen
from triage.dedup.basic_operators import broken_basic_operator, mistyped_part
from triage.dedup.matching import Known, Matcher
from triage.dedup.triggers import needs_all
from triage.reduce.reducer import Reducer
from triage.reduce.unsteady import cut_hang, failure_rate, repeats

# Each costs a reduction of its own.
OTHERS_KEPT = 3


class Finding(NamedTuple):
    signature: str
    kind: Kind
    title: str
    # Operators left after reduction.
    nodes: int
    # None where the bug was known, or an entry was not asked for.
    entry: Entry | None = None
    # The id of the entry that has the bug, if one does.
    known_as: str = ""
    # With an entry: the setup that has the bug, which may be the baseline or lack some patches.
    setup: Setup | None = None


def identify(case: Case, outcome: Outcome, setup: Setup, tester: Tester, known: Known) -> Finding:
    """Which bug it is, for no more work than that takes."""
    return _Investigation(case, outcome, setup, tester, known).identified()


def investigate(
    case: Case,
    outcome: Outcome,
    setup: Setup,
    tester: Tester,
    known: Known,
    others: int = OTHERS_KEPT,
    afresh: bool = False,
) -> list[Finding]:
    """This failure's finding, then those of up to so many other bugs that its reduction met.

    `afresh` makes an entry of it even if it is known. A failure that never repeats has no finding.
    """
    if not (afresh or repeats(case, outcome, setup, tester.judge)):
        return []
    own = _Investigation(case, outcome, setup, tester, Known() if afresh else known)
    findings = [own.stored()]
    others *= not case.program.may_be_invalid
    if others and findings[0].known_as not in known.at_start:
        # Even if another case has just made its entry: what this one meets must not hang on that.
        own.reduce_to_the_end()
    met = list(own.reducer.others.values()) if own.reducer else []
    for other_case, other in met[:others]:
        assert other.symptom is not None
        # It would take a reduction to learn what a known bug's own reduction has met before.
        is_old = other.symptom.silent and findings[0].known_as in known.at_start
        if not is_old and repeats(other_case, other, setup, tester.judge):
            findings.append(_Investigation(other_case, other, setup, tester, known).stored())
    return findings


def _is_silent(outcome: Outcome) -> bool:
    return bool(outcome.symptom and outcome.symptom.silent)


class _Investigation:
    """Gathers evidence, the cheapest first, until the failure is matched or reduced to the end."""

    def __init__(
        self, case: Case, outcome: Outcome, setup: Setup, tester: Tester, known: Known
    ) -> None:
        assert outcome.symptom is not None
        self.tester, self.seen, self._asked = tester, outcome.symptom, setup
        # A GPU runs every case as its own architecture, whichever the case names.
        case = case.built_with(arch=outcome.card_arch or case.build.arch)
        origin = find_origin(case, outcome, setup, tester.judge)
        self.setup, self.outcome, self.change = origin
        self.case, label = case.explicit(), self.outcome.tvm
        self.matcher = Matcher(known, self.setup, tester, case.program.operators(), label)
        self.reducer: Reducer | None = None
        self.simulated: Symptom | None = None
        self.diagnosis, self.fix = Diagnosis(), ""
        # The quick route has shown it too, and so serves to reduce it.
        self.is_quick = outcome.route == "confirmed"
        self.examined: tuple[Case, Depth] | None = None

    @property
    def symptom(self) -> Symptom:
        assert self.outcome.symptom is not None
        return self.outcome.symptom

    @property
    def cause(self) -> Cause:
        symptom = self.simulated or self.symptom
        return cause_of(symptom, self.case, self.diagnosis, change=self.change, fix=self.fix)

    def identified(self) -> Finding:
        """A message that no entry has is its own signature."""
        if self.symptom.silent or self.change:
            return self._finding(self._match())
        return self._finding(self.matcher.match(self.cause))

    def stored(self) -> Finding:
        """With an entry, unless the bug has one."""
        finding = self._finding(entry := self._match())
        if not entry and (again := self._with_its_origin()):
            return again.stored()
        return finding if entry else finding._replace(entry=self._entry(finding), setup=self.setup)

    def _with_its_origin(self) -> "_Investigation | None":
        """Another bug in the whole case may have kept the baseline from saying whose this is."""
        if self._asked.against is None or self.setup != self._asked.but(against=None):
            return None
        again = _Investigation(
            self.case, self.outcome, self._asked, self.tester, self.matcher.known
        )
        again.is_quick = self.is_quick
        return again if again.setup != self.setup else None

    def reduce_to_the_end(self) -> None:
        """Unless its message or a cure has told which bug it is."""
        if self.examined and not self.reducer:
            self._cut()
        if self.reducer:
            self.reducer.run()

    def _match(self) -> Entry | None:
        if not (self.change or self.symptom.silent) and (entry := self.matcher.match(self.cause)):
            return entry
        self._look_for_a_cure()
        if self.fix and (entry := self.matcher.match(self.cause)):
            return entry
        whole = self.case.program
        self._examine("part")
        if entry := self._recognised():
            return entry
        self._cut()
        if self.symptom.silent and self.case.program != whole:
            # Another bug in the rest of the case may have hidden the cure.
            self._look_for_a_cure()
        # A baseline, a cure or a prediction holds for a case of any size, and so does a need for
        # no more than its operators. The rest of a trigger may yet be reduced away.
        cause = self.cause
        if (entry := self.matcher.match(cause)) and (
            cause.change or cause.fix or cause.quirk or self._needs_only_operators(entry)
        ):
            return entry
        if entry := self._recognised():
            return entry
        assert self.reducer is not None
        cut = self.case, self.outcome
        self.reducer.run()
        self._examine("part")
        if not (self.change or self.fix):
            self._keep_the_trigger(*cut)
        if entry := self.matcher.match(self.cause):
            return entry
        # Only the least IR tells what the step needs in it.
        self._examine("excerpt")
        return self.matcher.match(self.cause)

    def _recognised(self) -> Entry | None:
        """With no reduction: a known bug at its step, without whose trigger the case passes."""
        if self.setup.is_changed or self.fix or self.symptom.kind == "hang":
            return None
        if self.reducer is None and self._may_mislead_uncut():
            return None
        # The entries that this run has made so far depend on timing.
        old = self.matcher.known.at_start
        matches = (pair for pair in self.matcher.matches(self.cause) if pair[0].id in old)
        entry, known = next(matches, (None, None))
        if known is None or known.quirk:
            return entry
        # The diagnosis has shown these to matter.
        shown = {self.diagnosis.step.name, self.diagnosis.step.part, *self.diagnosis.needs}
        if len(self.case.program.operators()) == 1:
            shown |= without_rank(self.diagnosis.operators)
        # Its operators are the whole case's, so no edit would seem to take one out.
        diagnosis = self.diagnosis.but(operators=())
        is_needed = needs_all(
            self.case,
            sorted({*known.trigger} - shown),
            lambda each: cause_of(self.symptom, each, diagnosis).trigger,
            lambda each: self._judge(each, self.setup).verdict == "pass",
            # A whole case has most triggers somewhere, and a vague step says little.
            must_try_all=self.reducer is None or self.diagnosis.step.name in VAGUE,
        )
        return entry if is_needed else None

    def _may_mislead_uncut(self) -> bool:
        """Whether its cause may be that of a part which has no hand in the failure."""
        is_chain = len(self.case.program.operators()) > 1
        return (
            self.cause.quirk == COMPUTED_SHAPE
            or (is_chain and self.diagnosis.step.name == TORCH_IMPORTER)
            # The simulator has seen another fault than the card has.
            or self.cause.symptom != self.symptom.fault_class
        )

    def _judge(self, case: Case, setup: Setup) -> Outcome:
        return self.tester.judge(case, setup.but(quick=self.is_quick))

    def _look_for_a_cure(self) -> None:
        if not (self.fix or self.change or self.symptom.kind == "hang"):
            likely = self.matcher.cures_like(self.symptom)
            self.fix = find_fix(self.case, self.outcome, self.setup, self._judge, likely)

    def _needs_only_operators(self, entry: Entry) -> bool:
        """Of a step that is known, in a TVM that nobody has changed."""
        operators = without_rank(self.case.program.operators())
        is_plain = entry.cause is not None and {*entry.cause.trigger} <= operators
        return is_plain and self.diagnosis.step.name != UNKNOWN and not self.setup.is_changed

    def _keep_the_trigger(self, case: Case, outcome: Outcome) -> None:
        """If the failure now needs an attribute that reduction has set, it is another bug."""
        brought = {*self.diagnosis.needs} & self.case.program.settings() - case.program.settings()
        if brought:
            self._reduce_again(
                case, outcome, lambda each, _: bool(brought & each.program.settings())
            )
            assert self.reducer is not None
            self.reducer.run()
            self._examine("part")

    def _cut(self) -> None:
        case, outcome, setup = self.case, self.outcome, self.setup
        if self.symptom.kind == "hang":
            # The sandbox has made it repeat already.
            self.reducer = cut_hang(case, outcome, setup, self.tester.judge)
            self.case = self.reducer.best
            return
        first = self.diagnosis.step.name
        if self.symptom.silent and (
            basic := broken_basic_operator(case, outcome, setup, self._test)
        ):
            case, outcome = basic
            first = UNKNOWN
        self.reducer = self._reducer(case, outcome)
        self.reducer.cut()
        if not self.symptom.silent and (
            part := mistyped_part(self.reducer.best, setup, self._test)
        ):
            self.reducer = self._reducer(*part)
        self._examine("part")
        silent = (each for each in self.reducer.others.values() if _is_silent(each[1]))
        if self.diagnosis.is_consequence and not self.change and (root := next(silent, None)):
            # The crash needs a part that is wrong by itself, and that is the bug.
            self.case, self.outcome = root
            self.reducer = None
            self.fix = find_fix(*root, setup, self.tester.judge)
            self._examine("part")
            self._cut()
        elif (
            self.symptom.silent
            and not (self.change or self.fix)
            and self.case.program != case.program
        ):
            self._stay_in_the_step(case, outcome, first)

    def _reducer(self, case: Case, outcome: Outcome) -> Reducer:
        test = functools.partial(self._test, setup=self.setup)
        return Reducer(case, outcome, test, on_smaller=self.tester.on_smaller)

    def _stay_in_the_step(self, case: Case, outcome: Outcome, first: str) -> None:
        """With no baseline and no cure, only the step tells that reduction has met another bug."""

        def step_of(each: Case, failure: Outcome) -> str:
            return self.tester.diagnose(each, failure, self.setup, "step").step.name

        # Where a plainer rule fails too, the cleverer one was not at fault.
        is_rescheduled = self.case.build.pipeline != case.build.pipeline and first.startswith(
            "dlight "
        )
        if first in (UNKNOWN, self.diagnosis.step.name) or is_rescheduled:
            return
        self._reduce_again(case, outcome, lambda each, result: step_of(each, result) != first)
        self._examine("part")

    def _reduce_again(
        self, case: Case, outcome: Outcome, has_slid: Callable[[Case, Outcome], bool]
    ) -> None:
        def test(each: Case) -> Outcome:
            result = self._test(each, self.setup)
            is_other = result.shows(outcome.symptom) and has_slid(each, result)
            return Outcome(verdict="inconclusive") if is_other else result

        self.reducer = Reducer(case, outcome, test, on_smaller=self.tester.on_smaller)
        self.reducer.cut()

    @functools.cached_property
    def _shows_dry(self) -> bool:
        """A user's large case takes seconds to run, which a limit of its launches does not need."""
        if not (self.symptom.kind == "launch" and self.case.may_sample and self.setup.is_simulated):
            return False
        return self._judge(self.case, self.setup.but(dry=True)).shows(self.symptom)

    def _test(self, case: Case, setup: Setup) -> Outcome:
        """A failure counts only while what the evidence says of it stays true."""
        outcome = self._judge(case, setup.but(dry=self._shows_dry))
        control = setup.baseline if self.change else setup.but(fixes=True) if self.fix else None
        if control and outcome.shows(self.symptom):
            other = self._judge(case, control)
            if other.symptom if self.change else other.shows(self.symptom):
                return Outcome(verdict="inconclusive", message="it is another bug")
        return outcome

    def _examine(self, depth: Depth) -> None:
        """The best case so far."""
        if self.reducer:
            self.outcome, best = self.reducer.outcome, self.reducer.best
            self.case = best.built_with(arch=self.outcome.card_arch or best.build.arch)
        if self.examined in ((self.case, depth), (self.case, "excerpt")):
            return
        self.examined = self.case, depth
        # A GPU says little, and says it differently: the simulator names whatever it sees too.
        setup, outcome = self.setup, self.outcome
        if self.symptom.kind == "hang":
            return
        if self.symptom.silent and not setup.is_simulated:
            simulated = self.tester.judge(self.case, setup.simulated)
            self.simulated = simulated.symptom
            setup, outcome = (setup.simulated, simulated) if self.simulated else (setup, outcome)
        self.diagnosis = self.tester.diagnose(self.case, outcome, setup, depth)

    def _finding(self, entry: Entry | None) -> Finding:
        known, message = self.matcher.known, str(self.seen)
        if entry is None:
            signature = known.unused(str(self.cause))
        elif self.seen.silent or self.change:
            signature = entry.signatures[0]
        else:
            # A message that no entry has yet becomes one of this entry's.
            is_free = message in entry.signatures or known.unused(message) == message
            signature = message if is_free else entry.signatures[0]
        headline = title(self.symptom, self.case, self.diagnosis.step.name)
        nodes = len(self.case.program.operators())
        return Finding(
            signature, self.symptom.kind, headline, nodes, None, entry.id if entry else ""
        )

    def _entry(self, finding: Finding) -> Entry:
        assert self.reducer is not None
        case, setup, judge = self.case, self.setup, self.tester.judge
        traced = self.outcome if self.symptom.kind == "hang" else judge(case, setup.but(trace=True))
        evidence = traced if traced.shows(self.symptom) else self.outcome
        rate = 1 if self.symptom.kind == "hang" else failure_rate(case, evidence, setup, judge)
        is_steady = rate == 1 and self.symptom.kind != "hang"
        # A run has counted the failure under the message that it first gave.
        first = (
            [] if self.seen.silent or self.change else [self.matcher.known.unused(str(self.seen))]
        )
        nearest = self.reducer.nearest_pass
        baseline = setup.baseline if self.change else None
        entry = Entry(
            id=entry_id(finding.signature),
            title=finding.title,
            signatures=tuple(dict.fromkeys([finding.signature, *first])),
            cause=self.cause,
            resembles=self.matcher.resembling(self.cause),
            flaky_rate=rate if rate < 1 else None,
            blame=blame(case, evidence, self.diagnosis, setup, judge) if is_steady else None,
            evidence=evidence,
            found_with=setup.portable,
            baseline=Seen.of(judge(case, baseline), baseline) if baseline else None,
            case=case,
            nearest_pass=nearest and nearest.built_with(arch=case.build.arch)
            if evidence.card_arch
            else nearest,
        )
        others = {setup.stock}
        others |= set() if setup.is_own_build else {setup.stock.but(fixes=True)}
        others |= {baseline.stock} if baseline else set()
        others |= {each.simulated for each in (setup, *others)}
        seen = [Seen.of(judge(case, other), other) for other in others - {setup}]
        return entry.having_seen(Seen.of(evidence, setup), *seen)
