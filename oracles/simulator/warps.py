"""Instructions that the lanes of a warp execute together."""

from collections.abc import Callable, Sequence

import numpy as np

from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import Lanes, Step
from oracles.simulator.operands import Operands, elements
from oracles.simulator.ordering import WARP
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import (
    PRED,
    S32,
    TYPES,
    U32,
    DType,
    Partial,
    Value,
    concrete,
    parts,
    spoil,
    take,
)

_UNDEFINED_LANE = "uninitialised data decides a shuffle"
# (lane, operand, the segment's first lane, the bits that number a lane within it) -> source lane
_SOURCES: dict[str, Callable[..., Value]] = {
    "up": lambda lane, b, first, within: lane - b,
    "down": lambda lane, b, first, within: lane + b,
    "bfly": lambda lane, b, first, within: lane ^ b,
    "idx": lambda lane, b, first, within: first | b & within,
}
# (the lanes that say yes, the lanes that vote) -> result
_VOTES: dict[str, Callable[..., Value]] = {
    "ballot": lambda yes, voters: yes,
    "any": lambda yes, voters: yes != 0,
    "all": lambda yes, voters: yes == voters,
    "uni": lambda yes, voters: (yes == 0) | (yes == voters),
}
# The function, and its identity within the limits of a dtype.
_REDUCTIONS: dict[str, tuple[np.ufunc, Callable[..., int]]] = {
    "add": (np.add, lambda limits: 0),
    "or": (np.bitwise_or, lambda limits: 0),
    "xor": (np.bitwise_xor, lambda limits: 0),
    "and": (np.bitwise_and, lambda limits: limits.min | limits.max),
    "min": (np.minimum, lambda limits: limits.max),
    "max": (np.maximum, lambda limits: limits.min),
}


def _as_masks(flags: Value) -> Value:
    return np.packbits(flags, bitorder="little").view(U32)


def _ballot(lanes: Lanes, votes: Value = True) -> Value:
    """For each lane, the mask of the lanes of its warp that are here and vote yes."""
    flags = np.zeros(len(lanes.batch.exited), bool)
    flags[lanes.threads] = votes
    return _as_masks(flags)[lanes.threads >> 5]


def _meet(lanes: Lanes, mask: Value, at: Instruction) -> Value:
    """Checks a member mask, and returns the lanes that take part with each lane."""
    batch, threads = lanes.batch, lanes.threads
    mask = lanes.require_defined(mask, _UNDEFINED_LANE, at)
    outside = mask >> (threads & 31).astype(U32) & 1 == 0
    if outside.any():
        fault = lanes.fault("race", "bad shuffle mask", at, outside)
        fault.detail = f"{int(take(mask, outside.argmax())):#010x} leaves out the thread itself"
        raise fault
    if any(late[threads].any() for _, late in batch.awaited):
        raise Unmodelled("a warp that synchronises across different instructions")
    here = _ballot(lanes)
    missing = mask & ~here & ~_as_masks(batch.exited)[threads >> 5]
    if missing.any():
        # That is allowed if they go on to exit, so the verdict waits for the next barrier.
        masks = np.zeros(len(batch.exited) // WARP, U32)
        np.bitwise_or.at(masks, threads >> 5, missing)
        late = np.unpackbits(masks.view(np.uint8), bitorder="little").view(bool)
        if batch.awaited and batch.awaited[-1][0] is at:
            late |= batch.awaited.pop()[1]
        batch.awaited.append((at, late))
    return mask & here


def decode_shuffle(at: Instruction, operands: Operands) -> tuple[Step, int]:
    if not at.opcode.startswith("shfl.sync."):
        raise Unmodelled(f"the instruction {at.opcode}")
    mode = at.opcode.split(".")[2]
    target, in_range, *_ = [*elements(at.operands[0]), "_"]
    data, *controls = (operands.reader(operand, S32) for operand in at.operands[1:4])
    mask = operands.reader(at.operands[4], U32)

    def step(lanes: Lanes) -> None:
        members, threads = _meet(lanes, mask(lanes), at), lanes.threads
        b, c = (lanes.require_defined(read(lanes), _UNDEFINED_LANE, at) for read in controls)
        lane, within = threads & 31, ~(c >> 8) & 31
        first = lane & ~within
        source, bound = _SOURCES[mode](lane, b & 31, first, within), first | c & within
        valid = source >= bound if mode == "up" else source <= bound
        source = np.where(valid, source, lane)
        positions = np.zeros(len(lanes.batch.exited), np.intp)
        positions[threads] = np.arange(len(threads))
        value = take(data(lanes), positions[threads - lane + source])
        absent = members >> source & 1 == 0
        if absent.any():
            origin = lanes.new_origin(at, "shuffled from a lane that takes no part")
            value = spoil(value, absent, origin)
        lanes[target], lanes[in_range] = value, valid

    return step, 50


def decode_vote(at: Instruction, operands: Operands) -> tuple[Step, int]:
    if not at.opcode.startswith("vote.sync."):
        raise Unmodelled(f"the instruction {at.opcode}")
    count = _VOTES[at.opcode.split(".")[2]]
    predicate, mask = operands.reader(at.operands[1], PRED), operands.reader(at.operands[2], U32)

    def step(lanes: Lanes) -> None:
        voters, vote = _meet(lanes, mask(lanes), at), predicate(lanes)
        yes = _ballot(lanes, concrete(vote)) & voters
        result = count(yes, voters)
        if type(vote) is Partial:
            unsure = _ballot(lanes, vote.bits) & voters
            bits = count(yes | unsure, voters) ^ count(yes & ~unsure, voters)
            result = Partial(result, bits, np.max(vote.origin * vote.bits))
        lanes[at.operands[0]] = result

    return step, 40


def _by_lane(lanes: Lanes, value: Value) -> Value:
    """For each lane, a row of what the 32 lanes of its warp hold."""
    table = np.zeros(len(lanes.batch.exited), value.dtype)
    table[lanes.threads] = value
    return table.reshape(-1, WARP)[lanes.threads >> 5]


def _collect(
    at: Instruction, operands: Operands, dtype: DType, fn: Callable[..., Sequence[Value]]
) -> tuple[Step, int]:
    """`fn` gets each lane's value, the rows of `_by_lane`, and which lanes of those take part."""
    data, mask = operands.reader(at.operands[1], dtype), operands.reader(at.operands[2], U32)

    def step(lanes: Lanes) -> None:
        members = _meet(lanes, mask(lanes), at)[:, None] >> np.arange(WARP) & 1 == 1
        value, bits, origin = map(lanes.spread, parts(data(lanes)))
        results = fn(value, _by_lane(lanes, value), members)
        unsure = (_by_lane(lanes, bits != 0) & members).any(1)
        for target, result in zip(elements(at.operands[0]), results, strict=False):
            lanes[target] = spoil(result, unsure, np.max(origin * (bits != 0)))

    return step, 200


def decode_reduction(at: Instruction, operands: Operands) -> tuple[Step, int]:
    _, _, name, *_, kind = at.opcode.split(".")
    if kind == "f32":
        raise Unmodelled(f"the instruction {at.opcode}")
    dtype = TYPES[kind]
    fn, start = _REDUCTIONS[name]
    initial = start(np.iinfo(dtype))

    def reduce(_: Value, rows: Value, members: Value) -> Sequence[Value]:
        return [fn.reduce(rows, 1, dtype, where=members, initial=initial)]

    return _collect(at, operands, dtype, reduce)


def decode_match(at: Instruction, operands: Operands) -> tuple[Step, int]:
    def match(value: Value, rows: Value, members: Value) -> Sequence[Value]:
        same = _as_masks((members & (rows == value[:, None])).ravel())
        everyone = same == _as_masks(members.ravel())
        return [same * everyone, everyone] if ".all" in at.opcode else [same]

    return _collect(at, operands, TYPES[at.opcode.rpartition(".")[2]], match)


def decode_election(at: Instruction, operands: Operands) -> tuple[Step, int]:
    (leader, elected), mask = elements(at.operands[0]), operands.reader(at.operands[1], U32)

    def step(lanes: Lanes) -> None:
        members = _meet(lanes, mask(lanes), at)
        lanes[leader] = np.bitwise_count(~members & members - 1).astype(S32)  # the lowest
        lanes[elected] = lanes[leader] == lanes.threads % WARP

    return step, 30


def decode_active_mask(at: Instruction, _: Operands) -> tuple[Step, int]:
    return lambda lanes: lanes.update({at.operands[0]: _ballot(lanes)}), 6


def decode_warp_barrier(at: Instruction, operands: Operands) -> tuple[Step, int]:
    mask = operands.reader(at.operands[0], U32)

    def step(lanes: Lanes) -> None:
        members = _meet(lanes, mask(lanes), at)
        # Of all the warp-wide instructions, only this one orders memory.
        lanes.batch.history.ordering.meet(lanes.numbers, lanes.numbers >> 5 << 32 | members)

    return step, 25


def require_whole_warps(lanes: Lanes, at: Instruction) -> None:
    partly = _ballot(lanes) != 2**WARP - 1
    if partly.any():
        raise lanes.fault("race", "tensor-core instruction in a partial warp", at, partly)
