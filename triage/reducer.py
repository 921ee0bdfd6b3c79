"""Shrinks a failing case. Passes only propose; the reducer owns the best case and the test."""

import hashlib
from collections.abc import Callable

import numpy as np

from generators.case import Case
from generators.imported import Imported
from generators.program import Undefined
from oracles.reference import NOMINAL, expect
from triage.outcome import Outcome
from triage.passes import Pass, passes_for

# Runs of TVM for one reduction. Most end within a quarter of it.
BUDGET = 200


class Reducer:
    def __init__(
        self, case: Case, outcome: Outcome, test: Callable[[Case], Outcome], budget: int = BUDGET
    ) -> None:
        self.best, self.outcome = case.explicit(), outcome
        self.attempts = 0
        # The last case one edit from the best that passed.
        self.nearest_pass: Case | None = None
        # Other bugs met on the way, by symptom.
        self.others: dict[str, tuple[Case, Outcome]] = {}
        self._test, self._budget = test, budget
        self._passed: dict[bytes, bool] = {_digest(self.best): False}

    def run(self) -> None:
        with np.errstate(all="ignore"):
            # A list, so that every pass has its turn in each round.
            while any([self._exhaust(each) for each in passes_for(self.best)]):  # noqa: C419
                pass

    def _exhaust(self, propose: Pass) -> bool:
        before = self.best
        while self.attempts < self._budget and any(map(self._consider, propose(self.best))):
            pass
        return self.best is not before

    def _consider(self, candidate: Case) -> bool:
        digest = _digest(candidate)
        if digest not in self._passed:
            self._passed[digest] = False
            if self.attempts >= self._budget or not is_defined(candidate):
                return False
            self.attempts += 1
            outcome = self._test(candidate)
            if outcome.shows(self.outcome.symptom):
                self.best, self.outcome = candidate, outcome
                return True
            if outcome.symptom:
                self.others.setdefault(str(outcome.symptom), (candidate, outcome))
            self._passed[digest] = outcome.verdict == "pass"
        if self._passed[digest]:
            self.nearest_pass = candidate
        return False


def is_defined(case: Case) -> bool:
    if isinstance(case.program, Imported):
        return True
    try:
        for feed in case.feeds():
            expect(case.program, feed, NOMINAL)
    except Undefined:
        return False
    opset = case.build.opset
    return opset is None or case.program.onnx_model(case.inputs, opset) is not None


def _digest(case: Case) -> bytes:
    return hashlib.sha256(case.model_dump_json().encode()).digest()
