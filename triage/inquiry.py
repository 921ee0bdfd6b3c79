"""The evidence on one failure: whose it is, what mends it, its least case and its bad step."""

import functools

from generators.case import Case
from oracles.outcome import Outcome, Setup, Symptom
from triage.blame.cause import Cause, cause_of, entry_id, title
from triage.blame.cures import mended_by
from triage.blame.experiments import Tester, blame, find_origin
from triage.blame.needs import needs
from triage.blame.steps import UNKNOWN, Depth, Diagnosis
from triage.corpus.entry import Entry, Seen
from triage.reduce.reducer import Reducer
from triage.reduce.unsteady import cut_hang, failure_rate

_ANOTHER_BUG = Outcome(verdict="inconclusive", message="it is another bug")


class Inquiry:
    def __init__(self, case: Case, outcome: Outcome, setup: Setup, tester: Tester) -> None:
        self.tester, self._asked = tester, setup
        # A GPU runs every case as its own architecture, whichever the case names.
        self.case = case.built_with(arch=outcome.card_arch or case.build.arch).explicit()
        self.setup, self.outcome, self.change = find_origin(self.case, outcome, setup, tester.judge)
        self.mended_by: tuple[str, ...] = ()
        self.diagnosis = Diagnosis()
        self._whole = self.case, self.outcome
        # The quick route has shown it too, and so serves to reduce it and to vary it.
        self.is_quick = setup.quick or outcome.route == "confirmed"
        self._reducer: Reducer | None = None
        # Once reduction has slid to another bug: the step that every smaller case must have.
        self._step = ""
        self._simulated: Symptom | None = None

    @property
    def symptom(self) -> Symptom:
        assert self.outcome.symptom is not None
        return self.outcome.symptom

    @property
    def cause(self) -> Cause:
        fix = "".join(self.mended_by[:1])
        # What our fixes mend, or the baseline passes, is not what a witness has seen.
        witness = "" if fix or self.change else "".join(self.diagnosis.witnesses[:1])
        evidence = {"change": self.change, "fix": fix, "witness": witness}
        return cause_of(self._simulated or self.symptom, self.case, self.diagnosis, **evidence)

    @property
    def is_whole(self) -> bool:
        return self._reducer is None

    @property
    def others(self) -> list[tuple[Case, Outcome]]:
        """Other failures that reduction has met."""
        return [*self._reducer.others.values()] if self._reducer else []

    def look_for_a_cure(self) -> bool:
        if not self.change:
            retry = functools.partial(self._judge, self.case)
            self.mended_by = mended_by(self.outcome, self.setup, retry)
        return bool(self.mended_by)

    def reduce(self, *, to_the_end: bool) -> None:
        """Its structure alone, or its sizes and values too."""
        if self.symptom.kind == "hang":
            self._reducer = self._reducer or cut_hang(*self._whole, self.setup, self.tester.judge)
            self.case = self._reducer.best
            return
        self._reducer = self._reducer or self._new_reducer()
        self._reducer.run() if to_the_end else self._reducer.cut()
        if self._reducer.best == self.case and self.diagnosis != Diagnosis():
            return
        best, self.outcome = self._reducer.best, self._reducer.outcome
        self.case = best.built_with(arch=self.outcome.card_arch or best.build.arch)
        self.diagnosis = self._diagnosed(self.case, self.outcome, "part")
        if self._has_slid():
            self._step, self._reducer, self.diagnosis = self._first_step, None, Diagnosis()
            self.reduce(to_the_end=to_the_end)
        elif self.case != self._whole[0]:
            # Another bug in the rest of the case may have hidden its origin or its cure.
            if self._asked.against and self.setup == self._asked.but(against=None):
                origin = find_origin(self.case, self.outcome, self._asked, self.tester.judge)
                self.setup, self.outcome, self.change = origin
            if not self._survives_the_fixes:
                self.look_for_a_cure()

    def entry(self, signature: str) -> Entry:
        assert self._reducer is not None
        case, setup, judge, symptom = self.case, self.setup, self.tester.judge, self.symptom
        cause, is_hang = self.cause, symptom.kind == "hang"
        diagnosis = self.diagnosis if is_hang else self._diagnosed(case, self.outcome, "excerpt")
        traced = self.outcome if is_hang else judge(case, setup.but(trace=True))
        evidence = traced if traced.shows(symptom) else self.outcome
        rate = 1 if is_hang else failure_rate(case, evidence, setup, self._judge)
        is_steady, nearest = rate == 1 and not is_hang, self._reducer.nearest_pass
        baseline = setup.baseline if self.change else None
        entry = Entry(
            id=entry_id(signature),
            title=title(symptom, case, cause.step),
            signatures=(signature,),
            cause=cause,
            needs=needs(case, diagnosis),
            flaky_rate=rate if rate < 1 else None,
            blame=blame(case, evidence, diagnosis, setup, self._judge) if is_steady else None,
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
        outcomes = {each: judge(case, each.but(impatient=is_hang)) for each in others - {setup}}
        outcomes[setup] = evidence
        # A record is of all our fixes or of none.
        whole = (each for each in outcomes if not each.without_fixes)
        return entry.having_seen(*(Seen.of(outcomes[each], each) for each in whole))

    def _judge(self, case: Case, setup: Setup) -> Outcome:
        return self.tester.judge(case, setup.but(quick=self.is_quick))

    def _new_reducer(self) -> Reducer:
        return Reducer(*self._whole, self._test, on_smaller=self.tester.on_smaller)

    def _test(self, case: Case) -> Outcome:
        """A smaller failure counts only while what is known of the whole one stays true of it."""
        outcome = self._judge(case, self.setup.but(dry=self._shows_dry))
        if not outcome.shows(self.symptom):
            return outcome
        fixed = self.setup.but(fixes=True, only_fixes=self.mended_by or None, without_fixes=())
        if self.change and self.setup.baseline:
            is_same = self._judge(case, self.setup.baseline).symptom is None
        elif self.mended_by:
            is_same = self._judge(case, fixed).is_sound
        else:
            is_same = not self._survives_the_fixes or bool(self._judge(case, fixed).symptom)
        if is_same and self._step:
            is_same = self._diagnosed(case, outcome, "step").step.name == self._step
        return outcome if is_same else _ANOTHER_BUG

    def _has_slid(self) -> bool:
        """With no baseline and no cure, only the step tells that reduction has met another bug."""
        if self._step or self.change or self.mended_by or self.case == self._whole[0]:
            return False
        return self._first_step not in (UNKNOWN, self.diagnosis.step.name)

    @functools.cached_property
    def _first_step(self) -> str:
        simulated = self._simulated
        step, self._simulated = self._diagnosed(*self._whole, "step").step.name, simulated
        return step

    @functools.cached_property
    def _survives_the_fixes(self) -> bool:
        """It fails on stock TVM, and alike with our fixes on. So it is none of their bugs."""
        if self.setup.fixes or self.change or self.mended_by:
            return False
        return self._judge(self._whole[0], self.setup.but(fixes=True)).shows(self.symptom)

    @functools.cached_property
    def _shows_dry(self) -> bool:
        """A user's large case takes seconds to run, which these failures do not need."""
        is_early = self.symptom.kind == "launch" or not self.symptom.needs_a_device
        if not (is_early and self.case.may_sample and self.setup.is_simulated):
            return False
        return self._judge(self.case, self.setup.but(dry=True)).shows(self.symptom)

    def _diagnosed(self, case: Case, outcome: Outcome, depth: Depth) -> Diagnosis:
        """A GPU says little, and says it differently: the simulator names whatever it sees too."""
        setup = self.setup
        if self.symptom.silent and not setup.is_simulated:
            simulated = self.tester.judge(case, setup.simulated)
            self._simulated = simulated.symptom
            setup, outcome = (setup.simulated, simulated) if simulated.symptom else (setup, outcome)
        return self.tester.diagnose(case, outcome, setup, depth)
