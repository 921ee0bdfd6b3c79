"""The wmma instructions.

CUDA leaves the layout of a fragment open. Here the lanes of a warp hold the matrix row by row (B
column by column), an equal run each, and a lane with registers to spare repeats its run.
"""

import math
import re

import numpy as np

from oracles.simulator.access import Site, defined_address
from oracles.simulator.faults import Unmodelled
from oracles.simulator.fragments import BITS, Fragment, multiply_add
from oracles.simulator.lanes import Lanes, Step
from oracles.simulator.operands import Operands
from oracles.simulator.ordering import WARP
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import S32, UNSIGNED
from oracles.simulator.warps import require_whole_warps

_SHAPE = re.compile(r"\.m(\d+)n(\d+)k(\d+)\b")
# In bytes. CUDA's guide asks 32 of the pointer and 16 of the stride, and the PTX ISA asks the size
# of a lane's fragment of both. TVM relies on each, so above 16 only what both forbid is a fault.
_POINTER_ALIGNMENT, _STRIDE_ALIGNMENT = 32, 16


def _decode_transfer(at: Instruction, operands: Operands, runs: int, run: int, kind: str) -> Step:
    """The fragment is `runs` rows or columns of `run` elements."""
    words = at.opcode.replace("::cta", "").split(".")
    loads, width = words[1] == "load", BITS[kind]
    registers, address = at.operands[:2] if loads else at.operands[1::-1]
    fragment = Fragment(operands, registers, kind)
    _, read_base, offset = operands.address(address)
    # Sub-byte elements always lie along the runs, and are moved a byte at a time.
    item = max(width // 8, 1)
    items = run * width // 8 // item
    major, minor = np.divmod(np.arange(runs * items).reshape(WARP, -1), items)
    dense = run
    if ("col" in words) != (words[2] == "b"):
        major, minor, dense = minor, major, runs
    read_stride = operands.reader(at.operands[2] if len(at.operands) > 2 else str(dense), S32)
    site = Site(at, next((s for s in ("shared", "global") if s in words), None), UNSIGNED[item])
    size = len(fragment.names) * fragment.word.itemsize
    alignment = min(max(size, _STRIDE_ALIGNMENT), _POINTER_ALIGNMENT)

    def step(lanes: Lanes) -> None:
        require_whole_warps(lanes, at)
        base = defined_address(lanes, read_base(lanes), at) + offset
        stride = defined_address(lanes, read_stride(lanes), at) * width // 8
        for name, value, unit in (
            ("pointer", base, alignment),
            ("stride", stride, _STRIDE_ALIGNMENT),
        ):
            if (misaligned := value % unit != 0).any():
                fault = lanes.fault("memory", "misaligned tensor-core access", at, misaligned)
                fault.detail = f"the {name} is not a multiple of {unit} bytes"
                raise fault
        addresses = base.reshape(-1, WARP, 1) + stride.reshape(-1, WARP, 1) * major + minor * item
        fragment.transfer(lanes, site, addresses, loads=loads)

    return step


def _decode_multiply(
    at: Instruction, operands: Operands, shapes: dict[str, tuple[int, int]], kinds: list[str]
) -> Step:
    words = at.opcode.split(".")
    kinds = kinds if len(kinds) == 4 else [kinds[0], "f16", "f16", kinds[1]]
    result, *sources = (Fragment(operands, *pair) for pair in zip(at.operands, kinds, strict=True))
    a, b, c = (np.arange(math.prod(shapes[name])).reshape(shapes[name]) for name in "abc")

    def step(lanes: Lanes) -> None:
        require_whole_warps(lanes, at)
        x, y, z = (f.read(lanes, places) for f, places in zip(sources, (a, b.T, c), strict=True))
        result.write(lanes, c, multiply_add(x, y, z, words), saturate="satfinite" in words)

    return step


def decode_wmma(at: Instruction, operands: Operands) -> tuple[Step, int]:
    words, shape = at.opcode.split("."), _SHAPE.search(at.opcode)
    kinds = [word for word in words if word in BITS]
    if not shape or not kinds:
        raise Unmodelled(f"the instruction {at.opcode}")
    m, n, k = map(int, shape.groups())
    shapes = {"a": (m, k), "b": (n, k), "c": (m, n), "d": (m, n)}
    if words[1] == "mma":
        return _decode_multiply(at, operands, shapes, kinds), 250
    return _decode_transfer(at, operands, *shapes[words[2]], kinds[0]), 200
