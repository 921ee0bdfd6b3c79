"""The shape of a launch, and the names of its threads."""

import math
from typing import NamedTuple

from oracles.simulator.faults import Dim3, Fault, Kind
from oracles.simulator.ordering import WARP
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import Value


def coordinates(index: Value, extents: Dim3) -> Dim3:
    x, y, _ = extents
    return index % x, index // x % y, index // (x * y)


class Geometry(NamedTuple):
    """Names threads. They are numbered through the batch, with each block starting a new warp."""

    kernel: str
    grid: Dim3
    block: Dim3
    first_block: int
    # Blocks in a cluster, which lie along x.
    cluster: int = 1

    @property
    def padded(self) -> int:
        return -(-math.prod(self.block) // WARP) * WARP

    def thread(self, number: int) -> Dim3:
        return coordinates(int(number) % self.padded, self.block)

    def block_of(self, number: int) -> Dim3:
        return coordinates(self.first_block + int(number) // self.padded, self.grid)

    def fault(
        self,
        kind: Kind,
        what: str,
        at: Instruction | None,
        thread: int | None,
        address: str = "",
        detail: str = "",
    ) -> Fault:
        fault = Fault(kind, what, self.kernel, address=address, detail=detail)
        if thread is not None:
            fault.block, fault.thread = self.block_of(thread), self.thread(thread)
        if at:
            fault.instruction, fault.line = at.text, at.line
        return fault
