"""Turns an instruction into a function of the lanes, and says what running it costs."""

from collections.abc import Callable
from functools import cache

import numpy as np

from oracles.simulator import (
    access,
    async_copies,
    barriers,
    bulk_copies,
    clusters,
    float_ops,
    integer_ops,
    mma,
    proxy,
    warps,
    wgmma,
    wmma,
)
from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import Lanes, Step
from oracles.simulator.operands import Operands, Reader, elements
from oracles.simulator.ops import Op, lookup
from oracles.simulator.ptx import POLL, TALLY, Instruction
from oracles.simulator.values import TYPES, Partial, cast, spoil

Decoder = Callable[[Instruction, Operands], tuple[Step, int]]
_TABLES = (integer_ops, float_ops)  # imported for the rows that they add
# Tracking undefined bits costs about this many passes more.
_TRACKING_COST = 20


def _nothing(_: Instruction, __: Operands) -> tuple[Step, int]:
    return lambda lanes: None, 0


def _policy(at: Instruction, _: Operands) -> tuple[Step, int]:
    return lambda lanes: lanes.update({at.operands[0]: np.int64(0)}), 0


def _fence(_: Instruction, __: Operands) -> tuple[Step, int]:
    return lambda lanes: lanes.batch.history.ordering.release(lanes.numbers), 20


def _trap(at: Instruction, _: Operands) -> tuple[Step, int]:
    def step(lanes: Lanes) -> None:
        raise lanes.fault("launch", "kernel trapped", at, 0)

    return step, 0


def _divide(at: Instruction, operands: Operands) -> tuple[Step, int]:
    """PTX leaves an integer's quotient and remainder unspecified where the divisor is zero."""
    divide, cost = _decode_pure(at, operands)
    target, _, divisor = at.operands
    dtype = TYPES[at.opcode.rpartition(".")[2]]
    if dtype.kind == "f":
        return divide, cost
    read = operands.reader(divisor, dtype)

    def step(lanes: Lanes) -> None:
        by = read(lanes)
        divide(lanes)
        # A divisor that is undefined has already spoilt the result, and is the one to blame.
        zero = (by.value | by.bits if type(by) is Partial else by) == 0
        if zero.any() if zero.ndim else zero:
            origin = lanes.new_origin(at, "the undefined result of a division by zero")
            lanes[target] = spoil(lanes[target], lanes.spread(zero), origin)

    return step, cost


# By how the opcode begins. The longest match counts, and what has none is a pure instruction.
_FAMILIES: dict[str, Decoder] = {
    "ld": access.decode_load,
    "ldu": access.decode_load,
    "st": access.decode_store,
    "atom": access.decode_atomic,
    "red": access.decode_atomic,
    "div": _divide,
    "rem": _divide,
    "shfl": warps.decode_shuffle,
    "vote": warps.decode_vote,
    "activemask": warps.decode_active_mask,
    "redux": warps.decode_reduction,
    "match": warps.decode_match,
    "elect": warps.decode_election,
    "bar.warp": warps.decode_warp_barrier,
    "bar.sync": barriers.decode_arrive,
    "bar.arrive": barriers.decode_arrive,
    POLL: barriers.decode_poll,
    TALLY: barriers.decode_tally,
    "mbarrier": barriers.decode_mbarrier,
    "cp.async.mbarrier": barriers.decode_mbarrier,
    "cp.async": async_copies.decode_async_copy,
    "cp.async.bulk": bulk_copies.decode_bulk_copy,
    "cp.reduce": bulk_copies.decode_bulk_copy,
    "barrier.cluster": clusters.decode_barrier,
    "mapa": clusters.decode_mapping,
    "wgmma": wgmma.decode_wgmma,
    "wmma": wmma.decode_wmma,
    "mma": mma.decode_mma,
    "ldmatrix": mma.decode_matrix_move,
    "stmatrix": mma.decode_matrix_move,
    "movmatrix": mma.decode_transpose,
    "membar": _fence,
    "fence": _fence,
    "fence.proxy": proxy.decode_fence,
    "fence.mbarrier_init": _nothing,
    "trap": _trap,
    "createpolicy": _policy,
    # These change only how fast a kernel runs.
    **dict.fromkeys(
        ("nanosleep", "prefetch", "prefetchu", "applypriority", "setmaxnreg"), _nothing
    ),
    "cp.async.bulk.prefetch": _nothing,
}


def _apply(op: Op, targets: list[str], readers: list[Reader]) -> Step:
    fn, target = op.fn, targets[0]

    def general(lanes: Lanes) -> None:
        values = [read(lanes) for read in readers]
        if Partial in map(type, values):
            lanes.batch.machine.spend(_TRACKING_COST, len(lanes.threads))
            result = op.track(*values)
        else:
            result = fn(*values)
        if op.results == 1:
            lanes[target] = result
        else:
            lanes.update(zip(targets, result, strict=True))

    if op.results > 1 or len(readers) != 2:
        return general
    first, second = readers

    def binary(lanes: Lanes) -> None:
        a, b = first(lanes), second(lanes)
        if type(a) is Partial or type(b) is Partial:
            general(lanes)
        else:
            lanes[target] = fn(a, b)

    return binary


def _decode_pure(at: Instruction, operands: Operands) -> tuple[Step, int]:
    opcode, (first, *sources) = at.opcode, at.operands or ("_",)
    targets = elements(first)
    if opcode.startswith("mov."):
        sources = elements(sources[0])
        if len(sources) > 1:
            opcode = opcode.replace("mov", f"pack{len(sources)}")
        elif len(targets) > 1:
            opcode = opcode.replace("mov", f"unpack{len(targets)}")
    op = lookup(opcode)
    if op is None or (op.results, len(op.inputs)) != (len(targets), len(sources)):
        raise Unmodelled(f"the instruction {at.opcode}")
    step = _apply(op, targets, list(map(operands.reader, sources, op.inputs)))
    made = TYPES.get(opcode.split(".")[-2]) if opcode.startswith("cvt.") else None
    wider = made and operands.extension(first, made)
    if wider is None or ".pack" in opcode:
        return step, op.cost

    def extend(lanes: Lanes) -> None:
        step(lanes)
        lanes[first] = cast(lanes[first], wider)

    return extend, op.cost + 1


@cache
def _decoder(opcode: str) -> Decoder:
    while opcode and opcode not in _FAMILIES:
        opcode = opcode.rpartition(".")[0]
    return _FAMILIES.get(opcode, _decode_pure)


def decode(at: Instruction, operands: Operands) -> tuple[Step, int]:
    return _decoder(at.opcode)(at, operands)
