"""What a case is tried on, and what came of it. Both are plain data."""

import operator
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, NonNegativeInt, model_validator

from generators.case import Case
from generators.frozen import Frozen, short_hash
from generators.inputs import Input
from oracles.compare import Mismatch
from oracles.verdicts import Kind, Route, Stage, Verdict, fault_class, is_like, symptom_text

T = TypeVar("T")
Unstored = Annotated[T, Field(exclude=True)]

DeviceName = Literal["sim", "gpu"]
# The device that every machine has, and that names a fault most exactly.
SIMULATOR: DeviceName = "sim"
DEVICE_LABELS: dict[DeviceName, str] = {"sim": "simulator", "gpu": "GPU"}
DEVICE_WORDS: dict[DeviceName, str] = {"sim": "the tvm-fuzz PTX simulator", "gpu": "a real GPU"}

# In place of a release or a folder: the TVM that Python imports, which is not the pinned one.
IMPORTED = "imported"


def is_folder(tvm: str | None) -> bool:
    return Path(tvm or "").is_absolute()


class Patch(Frozen):
    """Python that runs after `import tvm`. The text travels, so that workers need no file."""

    name: str
    source: str

    def __str__(self) -> str:
        return f"{self.name}@{short_hash(self.source)}"


class Baseline(Frozen):
    # A release number or a folder, with no patches; None is the pinned wheel.
    tvm: str | None = None


class Setup(Frozen):
    # A release number, a folder or `IMPORTED`; None is the pinned wheel.
    tvm: str | None = None
    fixes: bool = True
    patches: tuple[Patch, ...] = ()
    device: DeviceName = SIMULATOR
    # What tells a change's own bugs from those that were there before it.
    against: Baseline | None = None
    # The rest are blame's experiments, which are not stored.
    llvm: Unstored[bool] = False
    # Of our fixes, these alone, and never those.
    only_fixes: Unstored[tuple[str, ...] | None] = None
    without_fixes: Unstored[tuple[str, ...]] = ()
    # It asks whether a fix suits this TVM, so none stands down.
    is_probe: Unstored[bool] = False
    # Use a fresh worker, and record the CUDA line of a fault.
    trace: Unstored[bool] = False
    # Turn ptxas's optimiser off.
    unoptimised: Unstored[bool] = False
    # Call a case a hang at the first time limit, without trying it again for longer.
    impatient: Unstored[bool] = False
    # Run no kernel, and check only the limits of the case's launches.
    dry: Unstored[bool] = False
    # Watch which parts of TVM the case reaches.
    reach: Unstored[bool] = False
    # Take the quick route: light headers for NVRTC, and host code that is not optimised.
    quick: Unstored[bool] = False

    @property
    def route(self) -> Route:
        return "quick" if self.quick else "own"

    @property
    def baseline(self) -> "Setup | None":
        return self.but(tvm=self.against.tvm, patches=(), against=None) if self.against else None

    @property
    def portable(self) -> "Setup":
        """Without the folders of this machine."""
        return self.but(tvm=None if self.is_own_build else self.tvm, against=None)

    @property
    def is_own_build(self) -> bool:
        """Our fixes are not made for it, and its name means nothing on another machine."""
        return self.tvm == IMPORTED or is_folder(self.tvm)

    @property
    def is_changed(self) -> bool:
        """It is another TVM than the pinned one, or it has patches."""
        return bool(self.patches or self.tvm)

    @property
    def is_simulated(self) -> bool:
        return self.device == SIMULATOR

    @property
    def simulated(self) -> "Setup":
        return self.but(device=SIMULATOR)

    @property
    def stock(self) -> "Setup":
        is_other = self.against and self.against.tvm != self.tvm
        against = self.against if is_other else None
        return self.but(fixes=False, without_fixes=(), patches=(), against=against)


class Environment(Frozen):
    """What a sandbox really loaded."""

    version: str
    commit: str
    path: str
    # The release number, with "@" and a digest of its files unless they are that release's.
    label: str
    nvrtc: str
    device: str
    card_arch: str = ""
    fixes: tuple[str, ...]
    # Why each of the others stands down on this TVM.
    stood_down: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)
    # TVM's own environment variables for compiling CUDA, each as NAME=VALUE.
    switches: tuple[str, ...] = ()

    @property
    def tvm(self) -> str:
        return f"{self.label} ({self.commit}), {self.path}"

    def __str__(self) -> str:
        fixes = f"{len(self.fixes)} fixes" if self.fixes else "no fixes"
        return "; ".join((f"TVM {self.tvm}", self.device, fixes, *self.switches))


class Symptom(Frozen):
    """What one run shows of a bug, with nothing in it that changes from case to case."""

    kind: Kind
    stage: Stage
    place: str = ""
    message: str
    # Neither place nor message tells this bug from others: only its reduced case can.
    silent: bool = False

    def __str__(self) -> str:
        return symptom_text(self.kind, self.place, self.message)

    @property
    def fault_class(self) -> str:
        return fault_class(str(self)) if self.silent else str(self)

    @property
    def is_of_an_inferred_type(self) -> bool:
        return (self.kind, self.stage) == ("wrong-result", "build")

    @property
    def needs_a_device(self) -> bool:
        return self.stage in ("run", "compare")

    def is_like(self, other: str) -> bool:
        """What reduction preserves."""
        return is_like(str(self), other, silent=self.silent)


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
    # For a reproducer, where only a sandbox can work them out: how far each element of each output
    # may be off, by the number of the run that failed.
    widths: dict[int, tuple[Input, ...]] = Field(default_factory=dict, exclude_if=operator.not_)
    access: Access | None = None
    # The label of the TVM that gave it, and those of our fixes that acted.
    tvm: str = ""
    fixes: tuple[str, ...] = ()
    # On a GPU: the architecture that took the place of the case's, and compute-sanitizer's word.
    card_arch: str = ""
    sanitizer: str = ""
    launches: int = 0
    rules: tuple[str, ...] = ()
    # The node that the importer failed on. One of ONNX goes by its first result.
    node: Unstored[str] = ""
    # Only a sample of some launch's blocks was run.
    is_sampled: Unstored[bool] = False
    # It compiled, and is of a kind that is never run.
    is_only_compiled: Unstored[bool] = False
    # For steering. It is no evidence, so it is not stored.
    ptx: Unstored[Ptx] = Ptx()
    route: Unstored[Route] = "own"
    # The names of its kernels, and what they are made of.
    kernels: Unstored[tuple[str, ...]] = ()
    forms: Unstored[tuple[str, ...]] = ()
    # With `Setup.reach`: the parts of TVM that its sandbox had not reported.
    reached: Unstored[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _has_earned_its_pass(self) -> Self:
        if self.verdict == "pass" and not (self.judged_by and (self.compared or self.checks)):
            raise ValueError("a pass must say who judged it, and what was compared or checked")
        return self

    @property
    def is_sound(self) -> bool:
        """Whether it came through every stage that its case has, as a mended case must."""
        return self.verdict == "pass" or self.is_only_compiled

    def remarking(self, *remarks: str) -> Self:
        return self.but(message="; ".join(filter(None, (self.message, *remarks))))

    def shows(self, symptom: Symptom | None) -> bool:
        return bool(self.symptom and symptom and symptom.is_like(str(self.symptom)))

    def __str__(self) -> str:
        first_line = self.message.partition("\n")[0]
        return str(self.symptom or f"{self.verdict}{f': {first_line}' if first_line else ''}")


Judge = Callable[[Case, Setup], Outcome]
