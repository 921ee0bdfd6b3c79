"""The steps of a compile, the module that each leaves, and what is found out about the bad one."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from generators.frozen import Frozen
from oracles.interpreter.ir import Functions

# The steps that are neither a pass nor a dlight rule.
IMPORTER, CONSTRUCTION, SCHEDULE = "importer", "IR construction", "schedule"
CODE_GENERATION, RUNTIME, UNKNOWN = "code generation", "runtime", "unknown"
LEGALISATION = "LegalizeOps"
# Of a user's script.
AS_WRITTEN, TORCH_IMPORTER = "the script itself", "torch importer"
# NVIDIA's assembler, which is no part of TVM.
PTXAS = "ptxas"
# In the words that outlive a worker, it parts a step's name from the witnesses that hold there.
BEFORE_WITNESSES = "|"

# How far a diagnosis goes: to the step, to the part of it, or to the least IR that shows the bug.
Depth = Literal["step", "part", "excerpt"]


class Step(Frozen):
    # TVM's own name for it, such as `LegalizeOps` or `dlight GEMV`.
    name: str = UNKNOWN
    # Within it: the operator that it converts, or the schedule primitive that it applies.
    part: str = ""
    file: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.part})" if self.part else self.name


class Primitive(NamedTuple):
    """One call of a schedule's primitive, with the module that enters it and the one it leaves."""

    name: str
    # By the names of its parameters. A loop or a block is its node in `before`.
    arguments: dict[str, Any]
    before: Functions
    # Empty if it did not return.
    after: Functions


class Snapshot(NamedTuple):
    step: Step
    functions: Functions
    scheduled: frozenset[str] = frozenset()
    passed: frozenset[str] = frozenset()
    # Python for the pass that makes the step.
    call: str = ""
    primitives: tuple[Primitive, ...] = ()


class Excerpt(Frozen):
    """The least TVMScript that shows the bug, before its step and after."""

    call: str = ""
    before: str = ""
    after: str = ""
    # The kernels, where the step is code generation.
    cuda: str = ""


def kernels_in(sources: Iterable[str]) -> str:
    """Without the helpers that TVM puts above them."""
    return "".join("".join(source.partition('extern "C" __global__')[1:]) for source in sources)


class Diagnosis(Frozen):
    step: Step = Step()
    # Why the step is unknown.
    doubt: str = ""
    quirk: str = ""
    # The names of the witnesses that hold.
    witnesses: tuple[str, ...] = ()
    # What the step needs in its IR to go wrong.
    needs: tuple[str, ...] = ()
    excerpt: Excerpt | None = None
