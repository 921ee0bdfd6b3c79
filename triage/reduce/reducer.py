"""Shrinks a failing case. Shrinkers only propose; the reducer owns the best case and the test."""

import hashlib
import itertools
import time
from collections.abc import Callable, Sequence

import numpy as np

from generators.case import Case, Shrinker
from generators.shrinkers.builds import use_pipeline
from oracles.outcome import Outcome

# Runs of TVM for one reduction. Most end within a quarter of it.
BUDGET = 200
# Few come near it. What one has reached by then is stored, and `reduce` can go on from there.
BUDGET_S = 300
# A bug that shows under the plainest schedule is not that of a cleverer one.
PLAINEST_PIPELINE = use_pipeline("fallback", "default")
# A report is best made on what users run.
USUAL_PIPELINE = use_pipeline("default")


class Reducer:
    def __init__(
        self,
        case: Case,
        outcome: Outcome,
        test: Callable[[Case], Outcome],
        budget: int = BUDGET,
        on_smaller: Callable[[Case, Outcome], None] = lambda case, outcome: None,
    ) -> None:
        self.best, self.outcome = case.explicit(), outcome
        self.attempts = 0
        # The last case one edit from the best that passed.
        self.nearest_pass: Case | None = None
        # Other bugs met on the way, by symptom.
        self.others: dict[str, tuple[Case, Outcome]] = {}
        self._test, self._budget, self._on_smaller = test, budget, on_smaller
        self._deadline = time.monotonic() + BUDGET_S
        self._shrinkers = case.program.shrinkers(case, lambda: self.outcome.basic_operators)
        self._is_silent = bool(outcome.symptom and outcome.symptom.silent)
        self._is_cut = False
        self._passed: dict[bytes, bool] = {_digest(self.best): False}

    @property
    def _is_spent(self) -> bool:
        return self.attempts >= self._budget or time.monotonic() > self._deadline

    def cut(self) -> None:
        """Only the structure."""
        is_scheduled = self._is_silent and self.best.program.is_operator_graph
        pipeline = PLAINEST_PIPELINE if is_scheduled else USUAL_PIPELINE
        self._until_stuck((*self._shrinkers.structure, pipeline))
        self._is_cut = True

    def run(self) -> None:
        # The way back to the usual pipeline may be to a case that was the best before.
        for case in USUAL_PIPELINE(self.best):
            self._passed.pop(_digest(case), None)
        self._until_stuck((USUAL_PIPELINE, *self._shrinkers.structure, *self._shrinkers.details))

    def _until_stuck(self, shrinkers: Sequence[Shrinker]) -> None:
        before = None
        with np.errstate(all="ignore"):
            while self.best is not before:
                before = self.best
                for propose in shrinkers:
                    self._sweep(propose)

    def _sweep(self, propose: Shrinker) -> None:
        """After a success it goes on from the same place: what failed before will mostly again."""
        position = 0
        while not self._is_spent:
            candidates = enumerate(itertools.islice(propose(self.best), position, None), position)
            taken = next((n for n, candidate in candidates if self._consider(candidate)), None)
            if taken is None:
                return
            position = taken

    def _consider(self, candidate: Case) -> bool:
        digest = _digest(candidate)
        if digest not in self._passed:
            self._passed[digest] = False
            if self._is_spent or not self._shrinkers.is_valid(candidate):
                return False
            self.attempts += 1
            outcome = self._test(candidate)
            if outcome.shows(self.outcome.symptom):
                if self._has_strayed(candidate, outcome):
                    return False
                self.best, self.outcome = candidate, outcome
                self._on_smaller(candidate, outcome)
                return True
            if outcome.symptom:
                self.others.setdefault(str(outcome.symptom), (candidate, outcome))
            self._passed[digest] = outcome.verdict == "pass"
        if self._passed[digest]:
            self.nearest_pass = candidate
        return False

    def _has_strayed(self, candidate: Case, outcome: Outcome) -> bool:
        """Whether a silent failure may have become another bug that looks the same."""
        if not self._is_silent or candidate.build != self.best.build:
            return False
        assert outcome.symptom and self.outcome.symptom
        if self._is_cut and outcome.symptom.fault_class != self.outcome.symptom.fault_class:
            return True
        # Smaller tensors can bring in another rule.
        is_resized = candidate.program == self.best.program
        return is_resized and not {*outcome.rules} <= {*self.outcome.rules}


def _digest(case: Case) -> bytes:
    return hashlib.sha256(case.model_dump_json().encode()).digest()
