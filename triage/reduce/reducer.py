"""Shrinks a failing case. Passes only propose; the reducer owns the best case and the test."""

import hashlib
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from generators.arithmetic import Undefined
from generators.case import Case
from generators.programs.graph import Graph
from generators.programs.onnx.runners import run_onnxruntime
from generators.programs.script import OnnxModel
from generators.shrinkers import PLAINEST_PIPELINE, USUAL_PIPELINE, Pass, passes_for
from oracles.outcome import Outcome
from oracles.reference.tolerance import require_meaning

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
        self._onnxruntime_ran = _onnxruntime_runs(case)
        self._passes = passes_for(case, lambda: self.outcome.primitives)
        self._is_silent = bool(outcome.symptom and outcome.symptom.silent)
        self._is_cut = False
        self._passed: dict[bytes, bool] = {_digest(self.best): False}

    def cut(self) -> None:
        """Only the structure."""
        is_scheduled = self._is_silent and isinstance(self.best.program, Graph | OnnxModel)
        pipeline = PLAINEST_PIPELINE if is_scheduled else USUAL_PIPELINE
        self._until_stuck((*self._passes.structure, pipeline))
        self._is_cut = True

    def run(self) -> None:
        # The way back to the usual pipeline may be to a case that was the best before.
        for case in USUAL_PIPELINE(self.best):
            self._passed.pop(_digest(case), None)
        self._until_stuck((USUAL_PIPELINE, *self._passes.structure, *self._passes.details))

    def _until_stuck(self, passes: Sequence[Pass]) -> None:
        before = None
        with np.errstate(all="ignore"):
            while self.best is not before:
                before = self.best
                for propose in passes:
                    self._sweep(propose)

    def _sweep(self, propose: Pass) -> None:
        """After a success it goes on from the same place: what failed before will mostly again."""
        position = 0
        while self.attempts < self._budget:
            candidates = enumerate(itertools.islice(propose(self.best), position, None), position)
            taken = next((n for n, candidate in candidates if self._consider(candidate)), None)
            if taken is None:
                return
            position = taken

    def _consider(self, candidate: Case) -> bool:
        digest = _digest(candidate)
        if digest not in self._passed:
            self._passed[digest] = False
            if self.attempts >= self._budget or not self._is_valid(candidate):
                return False
            self.attempts += 1
            outcome = self._test(candidate)
            if outcome.shows(self.outcome.symptom):
                if self._has_strayed(candidate, outcome):
                    return False
                self.best, self.outcome = candidate, outcome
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

    def _is_valid(self, candidate: Case) -> bool:
        # onnx.reference runs much that is not valid ONNX, so it alone is not enough.
        if self._onnxruntime_ran:
            return _onnxruntime_runs(candidate)
        # A symbol that fits only because it is 1 makes a program that Relax cannot type.
        return _is_defined(_also_larger(candidate))


def _also_larger(case: Case) -> Case:
    sizes = {s: n + 2 for t in case.inputs for s, n in zip(t.symbols, t.shape, strict=False) if s}
    return case.but(reruns=(*case.reruns, *({symbol: size} for symbol, size in sizes.items())))


def _onnxruntime_runs(case: Case) -> bool:
    program = case.program
    return isinstance(program, OnnxModel) and bool(
        run_onnxruntime(program.proto(), case.feeds()[0])
    )


def _is_defined(case: Case) -> bool:
    try:
        require_meaning(case)
    except Undefined:
        return False
    opset = case.build.opset
    return opset is None or case.program.onnx_model(case.inputs, opset) is not None


def _digest(case: Case) -> bytes:
    return hashlib.sha256(case.model_dump_json().encode()).digest()
