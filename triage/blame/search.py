"""Finds the first step whose module no longer means what the case does."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from generators.case import Case, Feed
from oracles.compare import Expected, Mismatch, compare
from oracles.interpreter import Output, interpret
from oracles.interpreter.ir import Node
from oracles.interpreter.machine import Machine
from oracles.interpreter.quirks import QUIRKS
from oracles.interpreter.relax import Observer
from oracles.outcome import Symptom
from oracles.reference import ORACLES, bounded
from oracles.reference.oracle import DROPS_NAN, Aids
from oracles.reference.tolerance import Effort
from oracles.reference.widths import module_bounds
from oracles.simulator.faults import OutOfSteps, Unmodelled
from triage.blame.steps import LEGALISATION, Snapshot

WRONG = "wrong-result"


class Boundary(NamedTuple):
    """Positions among the snapshots. Those between the two could not be judged."""

    last_right: int | None
    first_wrong: int | None


def signs(machine: Machine, outputs: Sequence[Output], expected: Sequence[Expected]) -> set[str]:
    """The kinds of finding that one interpretation shows."""
    arrays = [output.array for output in outputs]
    pairs = zip(outputs, expected, strict=True)
    is_wrong = compare(expected, arrays) or any((o.undefined & ~e.left_out).any() for o, e in pairs)
    return {str(fault.kind) for fault in machine.faults.values()} | ({WRONG} if is_wrong else set())


class Search:
    def __init__(self, case: Case, snapshots: Sequence[Snapshot], symptom: Symptom | None) -> None:
        self.case, self.snapshots, self.symptom = case, snapshots, symptom
        self.runs = list(zip(case.feeds(), case.output_types(), strict=True))
        # Why the interpreter could not judge a module.
        self.doubt = ""
        self.has_empty_launch = False
        is_race = symptom is None or (symptom.kind == "race" and "global" in symptom.message)
        self.machine = partial(Machine, sees_global_races=is_race)
        self.bounds, self.expected = cache(self._bounds), cache(self._expected)
        self.signs_at = cache(lambda position: self.signs(snapshots[position]))

    def run(
        self, snapshot: Snapshot, run: int = 0, observer: Observer | None = None, **options: Any
    ) -> tuple[Machine, list[Output]]:
        feed, results = self.runs[run]
        machine = self.machine(snapshot.functions, snapshot.scheduled, snapshot.passed, **options)
        arrays = [feed[tensor.name] for tensor in self.case.inputs if not tensor.constant]
        calling, layout = self.case.program.calling, self.case.program.handling.layout
        outputs = interpret(machine, calling, arrays, results, observer, layout)
        self.has_empty_launch |= machine.has_empty_launch
        return machine, outputs

    def signs(self, snapshot: Snapshot, **options: Any) -> set[str] | None:
        """Over all the case's runs. None where the interpreter cannot say."""
        try:
            runs = range(len(self.runs))
            return set().union(
                *(self._signs_of(n, *self.run(snapshot, n, **options)) for n in runs)
            )
        except Unmodelled as error:
            self.doubt = f"the interpreter does not model {error}".partition("\n")[0]
            return {WRONG} if self._is_mistyped(snapshot) else None

    def _signs_of(self, run: int, machine: Machine, outputs: Sequence[Output]) -> set[str]:
        shown = signs(machine, outputs, self.expected(run, True))
        return signs(machine, outputs, self.expected(run, False)) if WRONG in shown else shown

    def _is_mistyped(self, snapshot: Snapshot) -> bool:
        """Whether the types that a Relax function declares for its results are wrong already."""
        main = snapshot.functions.get("main")
        if not (main and main.tag == "Function" and (expected := self.bounds(0, True))):
            return False
        results = main.ret_ty.fields.get("fields", [main.ret_ty])
        return any(map(_contradicts, results, expected))

    def _bounds(self, run: int, is_hurried: bool) -> Sequence[Expected] | None:
        is_of_nan = self.symptom is not None and self.symptom.message == DROPS_NAN
        oracle = ORACLES[self.case.program.oracle]
        return oracle.bounds(self.case, self.runs[run][0], not is_of_nan, self._aids(is_hurried))

    def _aids(self, is_hurried: bool) -> Aids:
        return Aids(module_bounds=self._module_bounds, is_hurried=is_hurried)

    def _module_bounds(self, feed: Feed, effort: Effort, roundoff: float) -> list[Expected] | None:
        legalised = [each for each in self.snapshots if each.step.name == LEGALISATION]
        forms = [each.functions for each in (*self.snapshots[:1], *legalised[:1])]
        # What a bad primitive leaves undefined would be left out, and so look right.
        forms[:1] = [each.before for each in self.snapshots[0].primitives[:1]] or forms[:1]
        return module_bounds(forms, self.case, feed, effort, roundoff)

    def _expected(self, run: int, is_hurried: bool) -> Sequence[Expected]:
        if (bounds := self.bounds(run, is_hurried)) is not None:
            return bounds
        # A script means what its module does as it is given.
        centre = [Expected.of(*each) for each in self.run(self.snapshots[0], run)[1]]
        said = bounded.Said((), centre, bounded.roundoff_of(self.case))
        return bounded.bounds(said, self.runs[run][0], self._aids(is_hurried), forgive_nan=False)

    def boundary(self) -> Boundary:
        """Raises `OutOfSteps`."""
        positions = reversed(range(len(self.snapshots)))
        last = next((n for n in positions if self.signs_at(n) is not None), None)
        # Folding runs code, and keeps whatever it gave that time: by luck that can be right.
        folded = [n for n, each in enumerate(self.snapshots) if each.step.name == "FoldConstant"]
        if last is not None and folded and not self.signs_at(last) and self.signs_at(folded[0] - 1):
            last = folded[0] - 1
        if last is None or not (shown := self.signs_at(last)):
            return Boundary(last, None)
        kind = self.symptom.kind if self.symptom else WRONG
        kind = WRONG if self.symptom and "uninitialised" in self.symptom.message else kind
        # A module can have two faults, and only one of them was seen.
        wanted = shown & {kind} or shown - ({"race"} if kind == "memory" else set())
        if not wanted:
            return Boundary(last, None)
        return _bisect(last, lambda n: _meets(self.signs_at(n), wanted))

    def first_bad_primitive(self, position: int) -> int | None:
        """Its place among this step's schedule primitives, if one changes the meaning."""
        snapshot = self.snapshots[position]._replace(scheduled=frozenset())
        modules = [snapshot.primitives[0].before, *(each.after for each in snapshot.primitives)]

        def signs_after(n: int) -> set[str] | None:
            return self.signs(snapshot._replace(functions=modules[n]), has_threads=False)

        try:
            shown = signs_after(len(modules) - 1) or set()
            # A stray read that reaches no output may come and go on the way to a wrong result.
            if not (wanted := shown & {WRONG} or shown & {"memory"}):
                return None
            right, wrong = _bisect(len(modules) - 1, lambda n: _meets(signs_after(n), wanted))
        except OutOfSteps:
            return None
        return right if wrong and right == wrong - 1 else None

    def is_wrong_unscheduled(self) -> bool:
        first = self.snapshots[0]
        unscheduled = first._replace(functions=first.primitives[0].before, scheduled=frozenset())
        return bool(self.signs(unscheduled))

    def quirk(self, boundary: Boundary, seen: Mismatch) -> str:
        """One that makes the last right module go wrong, in just the way that was seen."""
        if boundary.last_right is None:
            return ""
        snapshot = self.snapshots[boundary.last_right]
        for name, semantics in QUIRKS.items():
            is_wrong = self.signs(snapshot, semantics=semantics) == {WRONG}
            if is_wrong and _predicts(self.run(snapshot, semantics=semantics)[1], seen):
                return name
        return ""


def _contradicts(declared: Node, expected: Expected) -> bool:
    dtype, shape = declared.fields.get("dtype"), declared.fields.get("shape")
    extents = shape.fields.get("values", ()) if shape else ()
    pairs = zip(extents, expected.nominal.shape, strict=False)
    is_misshapen = any(extent.tag == "IntImm" and extent.value != n for extent, n in pairs)
    return is_misshapen or (dtype is not None and dtype.dtype != expected.dtype)


def _predicts(outputs: Sequence[Output], seen: Mismatch) -> bool:
    array = outputs[seen.output].array
    if seen.what != "values" or any(np.any(np.array(d.index) >= array.shape) for d in seen.first):
        return False
    predicted = [float(array[difference.index]) for difference in seen.first]
    actual = [float({"True": "1", "False": "0"}.get(d.actual, d.actual)) for d in seen.first]
    # Other steps round in their own ways, by far less than the error to be explained.
    slack = 8 * float(np.spacing(np.ones((), array.dtype))) if array.dtype.kind in "fV" else 0
    return bool(np.allclose(predicted, actual, rtol=slack, atol=0, equal_nan=True))


def _meets(shown: set[str] | None, wanted: set[str]) -> bool | None:
    return None if shown is None else bool(shown & wanted)


def _bisect(wrong: int, is_wrong: Callable[[int], bool | None]) -> Boundary:
    """Among the positions up to `wrong`, which is known to be."""
    right, between = None, list(range(wrong))
    while between:
        middle = between.pop(len(between) // 2)
        if (verdict := is_wrong(middle)) is not None:
            right, wrong = (right, middle) if verdict else (middle, wrong)
            between = [n for n in between if (n < middle) == verdict]
    return Boundary(right, wrong)
