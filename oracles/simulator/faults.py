"""The ways in which a simulated run stops early."""

from dataclasses import dataclass
from typing import Literal

Dim3 = tuple[int, int, int]
Kind = Literal["launch", "memory", "race"]
LEFT_OUT = "blocks that were left out of the sample"
UNCHECKED = "launch limits could not be checked"


@dataclass(eq=False)
class Fault(Exception):
    """The program did something that CUDA forbids."""

    kind: Kind
    what: str  # the class of fault: a fixed phrase with no names or numbers
    kernel: str = ""
    block: Dim3 | None = None
    thread: Dim3 | None = None
    address: str = ""
    instruction: str = ""
    line: int | None = None
    detail: str = ""

    def __str__(self) -> str:
        place = [
            self.kernel and f"kernel {self.kernel}",
            self.block and f"block {self.block}",
            self.thread and f"thread {self.thread}",
            self.line and f"line {self.line}",
            self.instruction and f"`{self.instruction}`",
        ]
        where = ", ".join(str(part) for part in place if part)
        facts = ", ".join(part for part in (self.address, self.detail) if part)
        return self.what + (facts and f": {facts}") + (where and f" ({where})")


class Unmodelled(Exception):
    """The program uses an instruction or a feature that the simulator does not have."""


class NeedsSkippedBlocks(Unmodelled):
    """What happens next depends on a value that only a block outside the sample would give."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} depends on {LEFT_OUT}")


class OutOfSteps(Exception):
    """The case used up its budget, which counts work and never time."""
