"""What came of trying a case, as plain data."""

import re
from collections.abc import Callable
from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from generators.case import Case
from generators.frozen import Frozen
from oracles.compare import Mismatch
from oracles.setup import Setup, Unstored
from oracles.verdicts import Kind, Stage, Verdict

_SAME_CLASS = re.compile(r" (read|write)(-write)?\b|(?<=uninitialised data) .*")
# NVRTC makes any value of an uninitialised register, and any of a kernel's buffers can be the
# first that a bad index overruns.
_WAYS = (
    "wrong-result: (wrong|imprecise) values|memory: .*uninitialised data",
    "memory: .*out of bounds",
)


def fault_class(symptom: str) -> str:
    """Without what hangs on the order of a kernel's lines, such as a read before a write."""
    return _SAME_CLASS.sub("", symptom)


def _essence(symptom: str) -> str:
    """One silent defect shows in several ways as its case changes."""
    return next((way for way in _WAYS if re.match(way, symptom)), fault_class(symptom))


class Symptom(Frozen):
    """What one run shows of a bug, with nothing in it that changes from case to case."""

    kind: Kind
    stage: Stage
    place: str = ""
    message: str
    # Neither place nor message tells this bug from others: only its reduced case can.
    silent: bool = False

    def __str__(self) -> str:
        return f"{self.kind}{f' in {self.place}' if self.place else ''}: {self.message}"

    @property
    def fault_class(self) -> str:
        return fault_class(str(self)) if self.silent else str(self)

    @property
    def is_of_an_inferred_type(self) -> bool:
        return (self.kind, self.stage) == ("wrong-result", "build")

    def is_like(self, other: str) -> bool:
        """What reduction preserves."""
        return _essence(other) == _essence(str(self)) if self.silent else other == str(self)


class Access(Frozen):
    """Where the simulator stopped a kernel."""

    kernel: str
    block: tuple[int, ...] | None = None
    thread: tuple[int, ...] | None = None
    address: str = ""
    instruction: str = ""
    cuda_line: str = ""


class Ptx(Frozen):
    """What NVRTC made of a case."""

    kernels: tuple[str, ...] = ()
    instructions: tuple[str, ...] = ()
    size: int = 0


class Outcome(Frozen):
    verdict: Verdict
    symptom: Symptom | None = None
    # In full: TVM's error, the simulator's fault, or why there is no verdict.
    message: str = ""
    traceback: str = ""
    # The references that judged the outputs, and how many elements they held them to.
    judged_by: tuple[str, ...] = ()
    compared: NonNegativeInt = 0
    # Where the outputs have no elements: what was checked in their place.
    checks: tuple[str, ...] = ()
    mismatch: Mismatch | None = None
    access: Access | None = None
    # The label of the TVM that gave it, and the fixes that were active.
    tvm: str = ""
    fixes: tuple[str, ...] = ()
    # On a GPU: the architecture that took the place of the case's, and compute-sanitizer's word.
    card_arch: str = ""
    sanitizer: str = ""
    launches: int = 0
    rules: tuple[str, ...] = ()
    # Of a finding: the basic operators whose code is a part of its kernels.
    basic_operators: tuple[str, ...] = Field(default=(), alias="primitives")
    # Only when traced: the passes that ran, and the one that was running at a crash.
    passes: tuple[str, ...] = ()
    failed_pass: str = ""
    # For steering. It is no evidence, so it is not stored.
    ptx: Unstored[Ptx] = Ptx()

    @model_validator(mode="after")
    def _has_earned_its_pass(self) -> Self:
        if self.verdict == "pass" and not (self.judged_by and (self.compared or self.checks)):
            raise ValueError("a pass must say who judged it, and what was compared or checked")
        return self

    def shows(self, symptom: Symptom | None) -> bool:
        return bool(self.symptom and symptom and symptom.is_like(str(self.symptom)))

    def __str__(self) -> str:
        first_line = self.message.partition("\n")[0]
        return str(self.symptom or f"{self.verdict}{f': {first_line}' if first_line else ''}")


Judge = Callable[[Case, Setup], Outcome]
