"""Turns an instruction into a function of the lanes, and says what running it costs."""

from collections.abc import Callable

from oracles.simulator import access, float_ops, integer_ops, tensor_cores, warps
from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import Lanes, Step
from oracles.simulator.operands import Operands, Reader, elements
from oracles.simulator.ops import Op, lookup
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import TYPES, Partial, cast

_TABLES = (integer_ops, float_ops)  # imported for the rows that they add
# Tracking undefined bits costs about this many passes more.
_TRACKING_COST = 20


def _fence(_: Instruction, __: Operands) -> tuple[Step, int]:
    return lambda lanes: None, 0


def _trap(at: Instruction, _: Operands) -> tuple[Step, int]:
    def step(lanes: Lanes) -> None:
        raise lanes.fault("launch", "kernel trapped", at, 0)

    return step, 0


_FAMILIES: dict[str, Callable[[Instruction, Operands], tuple[Step, int]]] = {
    "ld": access.decode_load,
    "ldu": access.decode_load,
    "st": access.decode_store,
    "atom": access.decode_atomic,
    "red": access.decode_atomic,
    "shfl": warps.decode_shuffle,
    "vote": warps.decode_vote,
    "activemask": warps.decode_active_mask,
    "bar": warps.decode_warp_barrier,
    "wmma": tensor_cores.decode_wmma,
    "membar": _fence,
    "fence": _fence,
    "trap": _trap,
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


def decode(at: Instruction, operands: Operands) -> tuple[Step, int]:
    return _FAMILIES.get(at.opcode.partition(".")[0], _decode_pure)(at, operands)
