"""What makes two failures one bug. It is a value with fields, and its text is only for people."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from generators import dtypes
from generators.case import Case
from generators.frozen import Frozen, short_hash
from generators.inputs import Input
from generators.programs.kernel.staging import MAX_THREADS
from oracles.outcome import Symptom
from triage.blame import steps
from triage.blame.steps import Diagnosis

_LARGE = "more than one block"
EMPTY = "an empty tensor"
# A known bug that has no quirk to predict it, since it only ever crashes, in many ways.
COMPUTED_SHAPE = "an operator is given a tensor whose shape is computed at run time"
# And one that faults before there is an output to predict.
BOOL_VECTORS = "a vector of bool is moved as a vector of ushort"
_SLUG_WORDS = 7
_TITLE_PROGRAM_LIMIT = 100
# Each operator has code of its own there.
BY_OPERATOR = (steps.IMPORTER, steps.TORCH_IMPORTER, steps.LEGALISATION)
# These say little of the cause, so the operators that reduction has left must say the rest.
VAGUE = (
    steps.CODE_GENERATION,
    steps.RUNTIME,
    steps.UNKNOWN,
    steps.AS_WRITTEN,
    "ApplyDefaultSchedule",
    "FoldConstant",
)


class Cause(Frozen):
    # A message of TVM's or NVRTC's, or the class of a silent fault.
    symptom: str
    silent: bool
    # The evidence, strongest first. The patch or build without which the case passes:
    change: str = ""
    # The one of our fixes that cures it.
    fix: str = ""
    # The quirk that predicts its output.
    quirk: str = ""
    step: str = steps.UNKNOWN
    operator: str = ""
    # What reduction could not take away.
    trigger: tuple[str, ...] = ()

    def covers(self, other: "Cause") -> bool:
        """Whether `other` is this bug again."""
        is_at_same_place = (self.step, self.operator) == (other.step, other.operator)
        if self.change or other.change:
            is_alike = self.symptom == other.symptom or (self.silent and other.silent)
            return bool(self.change and other.change) and is_at_same_place and is_alike
        if self.fix and other.fix:
            return self.fix == other.fix
        if self.quirk or other.quirk:
            return self.quirk == other.quirk
        is_triggered = {*self.trigger} <= {*other.trigger} and not self.fix
        if not (self.silent and other.silent):
            return self.symptom == other.symptom and is_triggered
        return is_at_same_place and _family(self.symptom) == _family(other.symptom) and is_triggered

    def resembles(self, other: "Cause") -> bool:
        if not (self.silent and other.silent):
            return self.symptom == other.symptom
        is_at_same_place = (self.step, self.operator) == (other.step, other.operator)
        is_vague = self.step in VAGUE and not {*self.trigger} & {*other.trigger}
        return is_at_same_place and not is_vague

    def __str__(self) -> str:
        if not (self.silent or self.change):
            return self.symptom
        place = f"{self.step} of {self.operator}" if self.operator else self.step
        evidence = (
            self.change and f"{place}; made by {self.change}",
            self.fix and f"repaired by the {self.fix} fix",
            self.quirk,
        )
        return f"{self.symptom} [{next(filter(None, evidence), '; '.join((place, *self.trigger)))}]"


def _family(symptom: str) -> str:
    """A bad index shows as wrong values, an overrun, unwritten memory or a shared result."""
    ways = "values|out of bounds|uninitialised|global race"
    return "index" if re.search(ways, symptom) else symptom


def _has_extreme(tensor: Input) -> bool:
    array = tensor.array().astype(dtypes.working_dtype(tensor.dtype))
    is_numeric = tensor.dtype in dtypes.NUMERIC
    return is_numeric and bool(
        (~np.isfinite(array) | np.isin(array, dtypes.limits(tensor.dtype))).any()
    )


# Shrinkers try to take each of these out, so one that is left is needed.
_TRAITS: dict[str, Callable[[Input], bool]] = {
    EMPTY: lambda tensor: tensor.size == 0,
    "a symbolic extent": lambda tensor: any(tensor.symbols),
    "a constant": lambda tensor: tensor.constant and dtypes.is_float(tensor.dtype),
    "a sub-byte type": lambda tensor: tensor.dtype in dtypes.SUB_BYTE_BITS,
    "a narrow float": lambda tensor: tensor.dtype in ("float16", "bfloat16", *dtypes.FLOAT8),
    "float64": lambda tensor: tensor.dtype == "float64",
    "an extreme value": _has_extreme,
    _LARGE: lambda tensor: tensor.size > MAX_THREADS,
}


def not_needed(case: Case) -> list[str]:
    """The traits that a failing case does without."""
    lacking = [name for name, holds in _TRAITS.items() if not any(map(holds, case.inputs))]
    # A dry run has sizes far beyond those of the inputs.
    return [name for name in lacking if not (case.dry_runs and name == _LARGE)]


def without_rank(operators: Iterable[str]) -> set[str]:
    """An operator is the same code in one dimension as in three."""
    return {re.sub(r"\dd", "", name) for name in operators}


def own_steps(case: Case) -> set[str]:
    """Those that most cases do not go through."""
    handling = case.program.handling
    return {*handling.pass_names, handling.importer} - {""}


def cause_of(symptom: Symptom, reduced: Case, diagnosis: Diagnosis, **evidence: str) -> Cause:
    step = diagnosis.step
    trigger = _TRAITS.keys() - not_needed(reduced)
    if reduced.program.calling == "script" and symptom.kind == "wrong-result":
        trigger = reduced.program.traits()
    elif not symptom.silent:
        # A message says most of it. One check still fails both for empty tensors and for others.
        trigger &= {EMPTY}
        # And an operator's check fails for whichever pass or importer gives it a wrong call.
        trigger |= {name for name in own_steps(reduced) if step.name in (name, steps.UNKNOWN)}
    elif step.name == steps.PTXAS:
        # It sees only the PTX, whichever program led there.
        trigger = {*diagnosis.needs}
    elif step.name == steps.SCHEDULE and step.part and reduced.program.may_be_invalid:
        # The other primitives that were drawn have only made a place for it.
        trigger |= {step.part}
    elif not reduced.program.is_operator_graph:
        trigger |= reduced.program.traits() or {reduced.program.type}
    elif step.name in VAGUE or (step.name in BY_OPERATOR and not step.part):
        # `negative` is the plainest operator, so it says nothing.
        operators = diagnosis.operators or reduced.program.operators()
        trigger |= without_rank(operators) - {"negative"}
    elif step.name in BY_OPERATOR:
        is_uneven = len({tensor.shape for tensor in reduced.inputs if tensor.size > 1}) > 1
        trigger |= {*diagnosis.needs, *["operands of different shapes"] * is_uneven}
    else:
        trigger |= {*diagnosis.needs, step.part} - {""}
    trigger |= {*reduced.build.config}
    is_early = symptom.kind == "crash" and step.name in (*BY_OPERATOR, "FoldConstant")
    return Cause(
        symptom=symptom.fault_class,
        silent=symptom.silent,
        quirk=COMPUTED_SHAPE
        if is_early and reduced.program.computes_a_shape()
        else diagnosis.quirk,
        step=step.name,
        operator=step.part if symptom.silent and step.name in BY_OPERATOR else "",
        trigger=tuple(sorted(trigger)),
        **evidence,
    )


def title(symptom: Symptom, case: Case, step: str = steps.UNKNOWN) -> str:
    """What broke, where, on what."""
    is_named = step != steps.UNKNOWN and (step.startswith("dlight ") or not symptom.place)
    program = case.describe()
    if len(program) > _TITLE_PROGRAM_LIMIT:
        program = f"{program[:_TITLE_PROGRAM_LIMIT]}…"
    return f"{symptom.but(place=step if is_named else symptom.place)}, on {program}"


def entry_id(signature: str) -> str:
    words = re.findall(
        r"[a-z][a-z0-9]+", re.sub(r"\.cc\b|\b(in|DTYPE|check)\b", " ", signature).lower()
    )
    return "-".join([*list(dict.fromkeys(words))[:_SLUG_WORDS], short_hash(signature)])
