"""`wgmma`: a product by four warps, of operands that descriptors place in shared memory.

The result is there at once. To read its registers, or to change its operands, before the group has
been awaited is a fault.
"""

import re

import numpy as np

from oracles.simulator import proxy
from oracles.simulator.access import Pointer, Site, defined_address
from oracles.simulator.faults import Unmodelled
from oracles.simulator.flow import registers
from oracles.simulator.fragments import BITS, Fragment, Matrices, as_numbers, multiply_add
from oracles.simulator.lanes import Hold, Lanes, Step
from oracles.simulator.memory import WINDOW
from oracles.simulator.mma import tiled
from oracles.simulator.operands import Operands
from oracles.simulator.ordering import WARP
from oracles.simulator.ptx import Instruction
from oracles.simulator.tensor_maps import CHUNK, swizzled
from oracles.simulator.values import PRED, S64, UNSIGNED, Value, concrete, parts
from oracles.simulator.warps import require_whole_warps

_PRODUCT = re.compile(r"wgmma\.mma_async\.sync\.aligned\.m64n(\d+)k(\d+)\.")
_KIND, _FENCES = "wgmma", "wgmma fences"
_WARPS, _ROWS = 4, 16
# By a descriptor's two highest bits.
_SPANS = (CHUNK, 128, 64, 32)


def _offsets(descriptor: int, rows: Value, depths: Value, item: int, transposed: bool) -> Value:
    """The ISA's canonical layouts, as bytes within the window of shared memory."""
    start, leading, stride = ((descriptor >> shift & 0x3FFF) * CHUNK for shift in (0, 16, 32))
    span = _SPANS[descriptor >> 62 & 3]
    if descriptor >> 49 & 7:
        raise Unmodelled("a matrix descriptor with a base offset")
    # One axis runs along a span. The other takes a span for each step, in groups of eight.
    along, across = (rows * item, depths) if transposed else (depths * item, rows)
    if transposed and span == CHUNK:
        leading, stride = stride, leading
    plain = along // span * leading + along % span + across // 8 * stride + across % 8 * span
    return swizzled(start + plain, span)


class _Product:
    def __init__(self, at: Instruction, operands: Operands) -> None:
        match, self.words = _PRODUCT.match(at.opcode), at.opcode.split(".")
        self.kinds = [word for word in self.words if word in BITS]
        if not match or len(self.kinds) != 3 or "b1" in self.kinds:
            raise Unmodelled(f"the instruction {at.opcode}")
        self.at, self.operands, self.columns, self.depth = at, operands, *map(int, match.groups())
        result, self.a, self.b, keeps, *flags = at.operands
        self.result = Fragment(operands, result, self.kinds[0])
        self.keeps = operands.reader(keeps, PRED)
        numbers = [int(each, 0) for each in flags]
        self.sign = np.prod(numbers[:2])
        # An A in registers has no flag of its own.
        self.transposed = [0, 0, *numbers[2:]][-2:]
        variables = operands.kernel.variables
        self.arrays = sorted(
            {operands.addresses[name] for name in variables if variables[name].space == "shared"},
            key=lambda address: address % WINDOW,
        )

    def __call__(self, lanes: Lanes) -> None:
        at, batch = self.at, lanes.batch
        require_whole_warps(lanes, at)
        if (unfenced := batch.groups_of(_FENCES)[lanes.threads] == 0).any():
            raise lanes.fault("race", "missing wgmma.fence", at, unfenced)
        places = tiled(_ROWS, self.columns, 2)
        if self.a[0] == "{":
            run = 32 // BITS[self.kinds[1]]
            a = Fragment(self.operands, self.a, self.kinds[1]).read(
                lanes, tiled(_ROWS, self.depth, run)
            )
        else:
            a = self._shared(lanes, 1)
        b = Matrices(*(each.transpose(0, 2, 1) for each in self._shared(lanes, 2)))
        keeps = lanes.spread(concrete(self.keeps(lanes)))[::WARP, None, None]
        c = Matrices(*(np.where(keeps, each, 0) for each in self.result.read(lanes, places)))
        total = multiply_add(a._replace(values=self.sign * a.values), b, c, self.words)
        self.result.write(lanes, places, total, saturate="satfinite" in self.words)
        groups = batch.groups_of(_KIND)[lanes.threads]
        batch.holds.append(Hold(_KIND, lanes.threads, groups, registers=(*self.result.names,)))

    def _shared(self, lanes: Lanes, which: int) -> Matrices:
        """For each warp, its rows of A or the whole of B, by row and depth."""
        kind, operand = self.kinds[which], (self.a, self.b)[which - 1]
        descriptors = defined_address(lanes, self.operands.reader(operand, S64)(lanes), self.at)
        site, matrices = Site(self.at, "shared", UNSIGNED[BITS[kind] // 8]), []
        rows, depths = np.indices((_ROWS if which == 1 else self.columns, self.depth))
        for first in range(0, len(lanes.threads), WARP):
            warp = lanes.threads[first] % lanes.batch.geometry.padded // WARP % _WARPS
            own = rows + _ROWS * warp * (which == 1)
            layout = site.dtype.itemsize, bool(self.transposed[which - 1])
            offsets = _offsets(int(descriptors[first]), own, depths, *layout).ravel()
            each = lanes.subset(np.full(len(offsets), first))
            [data] = site.load(each, pointer := Pointer(self._addresses(offsets)))
            proxy.read(each, site, pointer, held_by=_KIND)
            values, bits, origins = (np.broadcast_to(x, offsets.shape) for x in parts(data))
            numbers = as_numbers(np.ascontiguousarray(values).view("u1"), kind)
            matrices.append([x.reshape(rows.shape) for x in (numbers, origins * (bits != 0))])
            lanes.batch.machine.spend(60, len(offsets))
        return Matrices(*map(np.stack, zip(*matrices, strict=True)))

    def _addresses(self, offsets: Value) -> Value:
        """A descriptor keeps only the low bits, which tell the arrays apart."""
        low = int(offsets.min())
        array = max((each for each in self.arrays if each % WINDOW <= low), default=0, key=_low)
        return array - _low(array) + offsets


def _low(address: int) -> int:
    return address % WINDOW


def decode_wgmma(at: Instruction, operands: Operands) -> tuple[Step, int]:
    steps: dict[str, Step] = {
        "fence": lambda lanes: proxy.commit(lanes, _FENCES),
        "commit_group": lambda lanes: proxy.commit(lanes, _KIND),
        "wait_group": lambda lanes: proxy.wait(lanes, _KIND, int(at.operands[0], 0)),
    }
    step = steps.get(at.opcode.split(".")[1])
    return (step, 10) if step else (_Product(at, operands), 400)


def guarded(step: Step, at: Instruction, accumulators: set[str]) -> Step:
    """The compiler may copy an accumulator at any time, but nothing else may use it too early."""
    used = accumulators.intersection(registers(at)[1])
    if not used or at.opcode.startswith(("wgmma", "mov")):
        return step

    def checked(lanes: Lanes) -> None:
        ended = lanes.batch.groups_of(f"{_KIND} ended")
        for hold in (each for each in lanes.batch.holds if not used.isdisjoint(each.registers)):
            early = np.isin(lanes.threads, hold.threads[hold.groups >= ended[hold.threads]])
            if early.any():
                raise lanes.fault("race", "accumulator read before its wgmma ends", at, early)
        step(lanes)

    return checked
