"""Barriers for part of a block: named barriers and mbarriers.

A thread waits for either in a loop. A test that fails marks the batch as stalled, so that the
scheduler lets the other warps run.
"""

import re

import numpy as np

from oracles.simulator import async_copies
from oracles.simulator.access import Pointer, Site, defined_address
from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import Lanes, Mbarrier, Step
from oracles.simulator.operands import Operands
from oracles.simulator.ordering import WARP
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import PRED, S32, S64, Value, concrete, parts, spoil

_MBARRIER = re.compile(
    r"(?:cp\.async\.)?mbarrier\.(init|inval|arrive|arrive_drop|test_wait|try_wait)"
    r"(?:\.(?:parity|noComplete|noinc|release|acquire|relaxed|cta|shared(?:::cta)?))*\.b64"
)


def decode_arrive(at: Instruction, operands: Operands) -> tuple[Step, int]:
    """`bar.arrive`, and the first half of a `bar.sync` that has a count of threads."""
    readers = [operands.reader(operand, S32) for operand in at.operands]

    def step(lanes: Lanes) -> None:
        batch = lanes.batch
        names, counts = (defined_address(lanes, read(lanes), at) for read in readers)
        batch.waiting[lanes.threads] = ".sync" in at.opcode
        batch.signals += 1
        starts = np.unique(lanes.threads // WARP, return_index=True)[1]
        batch.machine.spend(3 * len(starts), 0)
        for start, warp in zip(starts, np.split(lanes.threads, starts[1:]), strict=True):
            key = int(lanes.blocks[start]), int(names[start])
            arrived = batch.arrived.setdefault(key, [])
            arrived.append(warp)
            # A warp counts in full, however many of its threads there are.
            if len(arrived) * WARP >= counts[start]:
                threads = np.concatenate(batch.arrived.pop(key))
                batch.waiting[threads] = False
                threads += lanes.numbers[0] - lanes.threads[0]
                batch.history.ordering.meet(threads, np.zeros_like(threads), across_warps=True)

    return step, 20


def _answer(lanes: Lanes, target: str, passed: Value) -> None:
    lanes[target] = passed
    if not passed.all():
        lanes.batch.stalled = lanes.threads[~passed]


def decode_poll(at: Instruction, _: Operands) -> tuple[Step, int]:
    """The second half of a `bar.sync` that has a count of threads."""
    return lambda lanes: _answer(lanes, at.operands[0], ~lanes.batch.waiting[lanes.threads]), 4


def decode_tally(at: Instruction, operands: Operands) -> tuple[Step, int]:
    """What `bar.red` works out, once its barrier has brought the block together."""
    target, vote = at.operands[0], operands.reader(at.operands[-1], PRED)

    def step(lanes: Lanes) -> None:
        votes, bits, origin = map(lanes.spread, parts(vote(lanes)))
        yes, voters, unsure = (
            np.bincount(lanes.blocks, weights)[lanes.blocks] for weights in (votes, None, bits)
        )
        results = {"popc": yes.astype(S32), "and": yes == voters, "or": yes > 0}
        lanes[target] = spoil(results[at.opcode.split(".")[1]], unsure > 0, np.max(origin * bits))

    return step, 20


def _arrive(barrier: Mbarrier, count: int, opcode: str) -> int:
    phase = barrier.phase
    if "arrive_drop" in opcode:
        barrier.expected -= count
    # Without `noinc`, a copy's arrival only makes up for what it adds to the count.
    if not opcode.startswith("cp") or ".noinc" in opcode:
        barrier.pending -= count
    if barrier.pending <= 0:
        barrier.phase, barrier.pending = phase + 1, barrier.expected
    return phase


def decode_mbarrier(at: Instruction, operands: Operands) -> tuple[Step, int]:
    match = _MBARRIER.fullmatch(at.opcode)
    if not match:
        raise Unmodelled(f"the instruction {at.opcode}")
    name = match[1]
    target, address, *rest = ("_", *at.operands) if at.operands[0][0] == "[" else at.operands
    _, read_base, offset = operands.address(address)
    read_number = operands.reader(rest[0] if rest else "1", S32)
    site = Site(at, "shared", S64)

    def step(lanes: Lanes) -> None:
        batch, ordering = lanes.batch, lanes.batch.history.ordering
        batch.machine.spend(len(lanes.threads) // 3, 0)
        addresses = defined_address(lanes, read_base(lanes), at) + offset
        site.words(lanes, Pointer(addresses))  # for its checks
        keys = list(zip(lanes.blocks.tolist(), addresses.tolist(), strict=True))
        numbers = lanes.spread(concrete(read_number(lanes))).tolist()
        if name == "init":
            batch.mbarriers.update((k, Mbarrier(n, n)) for k, n in zip(keys, numbers, strict=True))
            return
        if not all(found := [key in batch.mbarriers for key in keys]):
            raise lanes.fault("memory", "uninitialised mbarrier", at, np.logical_not(found))
        pairs = [(batch.mbarriers[key], n) for key, n in zip(keys, numbers, strict=True)]
        if name == "inval":
            for key in set(keys):
                del batch.mbarriers[key]
        elif name.endswith("wait"):
            # The number is a phase or its parity, and either is over once the parity differs.
            passed = np.array([(barrier.phase ^ n) & 1 for barrier, n in pairs], bool)
            ordering.acquire(lanes.numbers[passed])
            _answer(lanes, target, passed)
        else:
            if at.opcode.startswith("cp"):
                async_copies.complete(lanes, -1)
            ordering.release(lanes.numbers)
            batch.signals += 1
            lanes[target] = np.array([_arrive(*pair, at.opcode) for pair in pairs], S64)

    return step, 40
