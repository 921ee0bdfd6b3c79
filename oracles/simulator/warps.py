"""Instructions that the lanes of a warp execute together."""

from collections.abc import Callable

import numpy as np

from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import WARP, Lanes, Step
from oracles.simulator.operands import Operands, elements
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import PRED, S32, U32, Partial, Value, concrete, spoil, take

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


def _as_masks(flags: Value) -> Value:
    return np.packbits(flags, bitorder="little").view(U32)


def _ballot(lanes: Lanes, votes: Value = True) -> Value:
    """For each lane, the mask of the lanes of its warp that are here and vote yes."""
    flags = np.zeros(len(lanes.batch.exited), bool)
    flags[lanes.threads] = votes
    return _as_masks(flags)[lanes.threads >> 5]


def synchronise(lanes: Lanes) -> None:
    """Orders the shared-memory accesses of each warp that is here."""
    # Replaced, since logged accesses keep the counts that they saw.
    syncs = lanes.batch.warp_syncs = lanes.batch.warp_syncs.copy()
    syncs[lanes.threads >> 5] += 1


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
        masks = np.zeros(len(batch.warp_syncs), U32)
        np.bitwise_or.at(masks, threads >> 5, missing)
        late = np.unpackbits(masks.view(np.uint8), bitorder="little").view(bool)
        if batch.awaited and batch.awaited[-1][0] is at:
            late |= batch.awaited.pop()[1]
        batch.awaited.append((at, late))
    synchronise(lanes)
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


def decode_active_mask(at: Instruction, _: Operands) -> tuple[Step, int]:
    return lambda lanes: lanes.update({at.operands[0]: _ballot(lanes)}), 6


def decode_warp_barrier(at: Instruction, operands: Operands) -> tuple[Step, int]:
    if at.opcode != "bar.warp.sync":
        raise Unmodelled(f"the instruction `{at.text}`")
    mask = operands.reader(at.operands[0], U32)

    def step(lanes: Lanes) -> None:
        _meet(lanes, mask(lanes), at)

    return step, 25


def require_whole_warps(lanes: Lanes, at: Instruction) -> None:
    partly = _ballot(lanes) != 2**WARP - 1
    if partly.any():
        raise lanes.fault("race", "tensor-core instruction in a partial warp", at, partly)
