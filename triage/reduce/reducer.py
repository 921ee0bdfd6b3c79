"""Shrinks a failing case. Shrinkers only propose; one sort key and the test decide."""

import hashlib
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from generators.case import Case, Shrinker
from generators.shrinkers.builds import use_the_default_pipeline
from generators.shrinkers.order import sort_key
from oracles.outcome import Outcome

# Runs of TVM for one reduction. Most end within a quarter of it.
BUDGET = 200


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
        # The last program one edit from the best that passed.
        self.nearest_pass: Case | None = None
        # Other bugs met on the way, by symptom.
        self.others: dict[str, tuple[Case, Outcome]] = {}
        self._test, self._budget, self._on_smaller = test, budget, on_smaller
        self._shrinkers, self._key = case.program.shrinkers(case), sort_key(self.best)
        self._passed: dict[bytes, bool] = {_digest(self.best): False}

    @property
    def _is_spent(self) -> bool:
        return self.attempts >= self._budget

    def cut(self) -> None:
        """Only the structure."""
        self._until_stuck((*self._shrinkers.structure, use_the_default_pipeline))

    def run(self) -> None:
        structure, details, _ = self._shrinkers
        self._until_stuck((use_the_default_pipeline, *structure, *details))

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
            if self._is_spent or (key := sort_key(candidate)) >= self._key:
                return False
            if not self._shrinkers.is_valid(candidate):
                return False
            self.attempts += 1
            outcome = self._test(candidate)
            if outcome.shows(self.outcome.symptom):
                self.best, self.outcome, self._key = candidate, outcome, key
                self._on_smaller(candidate, outcome)
                return True
            if outcome.symptom:
                self.others.setdefault(str(outcome.symptom), (candidate, outcome))
            self._passed[digest] = outcome.verdict == "pass"
        if self._passed[digest] and not candidate.is_same_program(self.best):
            self.nearest_pass = candidate
        return False


def _digest(case: Case) -> bytes:
    return hashlib.sha256(case.model_dump_json().encode()).digest()
