"""The wmma instructions.

CUDA leaves the layout of a fragment open. Here the lanes of a warp hold the matrix in row-major
order, an equal run each, and a lane with registers to spare repeats its run.
"""

import re

import numpy as np

from oracles.simulator.access import Pointer, Site
from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import WARP, Lanes, Step
from oracles.simulator.operands import Operands, Reader, elements
from oracles.simulator.ptx import Instruction
from oracles.simulator.rounding import FORMATS
from oracles.simulator.values import (
    F64,
    S32,
    S64,
    TYPES,
    DType,
    Partial,
    Value,
    concrete,
    partial,
    parts,
    raw,
    spoil,
)
from oracles.simulator.warps import require_whole_warps, synchronise

_SHAPE = re.compile(r"\.m(\d+)n(\d+)k(16)\b")
_KINDS = ("f16", "bf16", "f32", "s8", "u8", "s32")
# Of the address and the stride, in bytes: rows are moved in pieces of this size.
_ALIGNMENT = 16


def _gather(lanes: Lanes, registers: list[Reader], dtype: DType, size: int) -> Value:
    """A fragment's elements, warp after warp."""
    words = [read(lanes) for read in registers[: size // WARP * dtype.itemsize // 4]]
    if not any(type(word) is Partial for word in words):
        return np.stack([lanes.spread(word) for word in words], 1).view(dtype).ravel()
    value, bits, origin = (
        np.stack([lanes.spread(part) for part in column], 1)
        for column in zip(*map(parts, words), strict=True)
    )
    origin = origin.repeat(4 // dtype.itemsize)
    return Partial(value.view(dtype).ravel(), bits.view(dtype).ravel(), origin)


def _scatter(lanes: Lanes, registers: list[str], matrix: Value) -> None:
    count = len(lanes.threads)
    words = list(concrete(matrix).view(S32).reshape(count, -1).T)
    if type(matrix) is Partial:
        bits = matrix.bits.view(S32).reshape(count, -1).T
        origin = matrix.origin * (raw(matrix.bits) != 0)
        origins = origin.reshape(count, len(words), -1).max(2).T
        words = list(map(partial, words, bits, origins))
    for i, register in enumerate(registers):
        lanes[register] = words[i % len(words)]


def _decode_transfer(
    at: Instruction, operands: Operands, shape: tuple[int, int], dtype: DType
) -> Step:
    words = at.opcode.replace("::cta", "").split(".")
    loads, (rows, columns) = words[1] == "load", shape
    fragment, address = at.operands[:2] if loads else at.operands[1::-1]
    registers = elements(fragment)
    readers = [operands.reader(register, S32) for register in registers]
    _, read_base, offset = operands.address(address)
    row, column = np.divmod(np.arange(rows * columns).reshape(WARP, -1), columns)
    major, minor, dense = (row, column, columns) if "row" in words else (column, row, rows)
    read_stride = operands.reader(at.operands[2] if len(at.operands) > 2 else str(dense), S32)
    site = Site(at, next((s for s in ("shared", "global") if s in words), None), dtype)

    def step(lanes: Lanes) -> None:
        require_whole_warps(lanes, at)
        base, stride = (
            lanes.spread(lanes.require_defined(v, "uninitialised data decides an address", at))
            for v in (read_base(lanes), read_stride(lanes))
        )
        base, stride = base.astype(S64) + offset, stride.astype(S64) * dtype.itemsize
        if (misaligned := (base | stride) % _ALIGNMENT != 0).any():
            raise lanes.fault("memory", "misaligned tensor-core access", at, misaligned)
        addresses = base.reshape(-1, WARP, 1) + stride.reshape(-1, WARP, 1) * major
        pointer = Pointer((addresses + minor * dtype.itemsize).ravel())
        each = lanes.subset(np.arange(len(base)).repeat(major.shape[1]))
        synchronise(lanes)
        if loads:
            _scatter(lanes, registers, *site.load(each, pointer))
        else:
            site.store(each, pointer, [_gather(lanes, readers, dtype, rows * columns)])
        synchronise(lanes)

    return step


def _decode_multiply(
    at: Instruction, operands: Operands, shapes: list[tuple[int, int]], kinds: list[str]
) -> Step:
    result_kind, *sources = kinds if len(kinds) == 4 else (kinds[0], "f16", "f16", kinds[1])
    targets = elements(at.operands[0])
    readers = [[operands.reader(r, S32) for r in elements(group)] for group in at.operands[1:]]

    def step(lanes: Lanes) -> None:
        require_whole_warps(lanes, at)
        matrices, origins = [], []
        for registers, kind, shape in zip(readers, sources, shapes, strict=True):
            matrix = _gather(lanes, registers, TYPES[kind], shape[0] * shape[1])
            value = concrete(matrix)
            wide = FORMATS[kind].widen(value) if kind in FORMATS else value.astype(F64)
            matrices.append(wide.reshape(-1, *shape))
            origin = matrix.origin * (raw(matrix.bits) != 0) if type(matrix) is Partial else 0
            origins.append(np.broadcast_to(origin, value.shape).reshape(-1, *shape))
        a, b, c = matrices
        total = (a @ b + c).ravel()
        if result_kind != "s32":
            result = FORMATS[result_kind].narrow(total)
        elif ".satfinite" in at.opcode:
            result = np.clip(total, -(2**31), 2**31 - 1).astype(S32)
        else:
            result = total.astype(S64).astype(S32)
        if any(origin.any() for origin in origins):
            # Undefined padding spoils only its own row or column.
            a, b, c = origins
            origin = np.maximum(np.maximum(a.max(2)[:, :, None], b.max(1)[:, None]), c).ravel()
            result = spoil(result, origin != 0, origin)
        _scatter(lanes, targets, result)

    return step


def decode_wmma(at: Instruction, operands: Operands) -> tuple[Step, int]:
    words, shape = at.opcode.split("."), _SHAPE.search(at.opcode)
    kinds = [word for word in words if word in _KINDS]
    if not shape or not kinds:
        raise Unmodelled(f"the instruction {at.opcode}")
    m, n, k = map(int, shape.groups())
    shapes = {"a": (m, k), "b": (k, n), "c": (m, n), "d": (m, n)}
    if words[1] == "mma":
        return _decode_multiply(at, operands, [shapes[name] for name in "abc"], kinds), 250
    return _decode_transfer(at, operands, shapes[words[2]], TYPES[kinds[0]]), 200
