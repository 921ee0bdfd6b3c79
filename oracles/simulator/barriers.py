"""Barriers for part of a block: named barriers and mbarriers.

A thread waits for either in a loop. A test that fails marks the batch as stalled, so that the
scheduler lets the other warps run.
"""

import re

import numpy as np

from oracles.simulator import async_copies, clusters
from oracles.simulator.access import Pointer, Site, defined_address
from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import Lanes, Mbarrier, Step
from oracles.simulator.operands import Operands
from oracles.simulator.ordering import WARP
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import PRED, S32, S64, Value, concrete, parts, spoil

_MBARRIER = re.compile(
    r"(?:cp\.async\.)?mbarrier\.(init|inval|arrive|arrive_drop|(?:test|try)_wait|(?:expect|complete)_tx)"
    r"(?:\.(?:parity|noComplete|noinc|expect_tx|release|acquire|relaxed|cta|cluster"
    r"|shared(?:::c\w+)?))*\.b64"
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


def decode_poll(at: Instruction, _: Operands) -> tuple[Step, int]:
    """The second half of a `bar.sync` that has a count of threads."""
    return lambda lanes: lanes.answer(at, ~lanes.batch.waiting[lanes.threads]), 4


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


def _arrive(barrier: Mbarrier, number: int, opcode: str) -> int:
    """`number` is of arrivals, or of the bytes that one arrival announces."""
    phase, count = barrier.phase, 1 if "_tx" in opcode else number
    barrier.bytes_due += number * ("_tx" in opcode)
    if "arrive_drop" in opcode:
        barrier.expected -= count
    # Without `noinc`, a copy's arrival only makes up for what it adds to the count.
    if not opcode.startswith("cp") or ".noinc" in opcode:
        barrier.pending -= count
    barrier.advance()
    return phase


def _keys(lanes: Lanes, at: Instruction, addresses: Value) -> list[tuple[int, int]]:
    Site(at, "shared", S64).words(lanes, Pointer(addresses))  # for its checks
    addresses, blocks = clusters.resolved(lanes, addresses)
    return [*zip(blocks.tolist(), addresses.tolist(), strict=True)]


def mbarrier_at(lanes: Lanes, at: Instruction, addresses: Value) -> list[Mbarrier]:
    keys, known = _keys(lanes, at, addresses), lanes.batch.mbarriers
    if not all(found := [key in known for key in keys]):
        raise lanes.fault("memory", "uninitialised mbarrier", at, np.logical_not(found))
    return [known[key] for key in keys]


def _wait(lanes: Lanes, at: Instruction, barriers: list[Mbarrier], numbers: list[int]) -> None:
    batch = lanes.batch
    # The number is a phase or its parity, and either is over once the parity differs.
    passed = np.array([(b.phase ^ n) & 1 for b, n in zip(barriers, numbers, strict=True)], bool)
    batch.history.ordering.acquire(lanes.numbers[passed])
    batch.land()
    for flight in (each for each in batch.flights if each.phase < each.barrier.phase):
        if (seen := passed & [each is flight.barrier for each in barriers]).any():
            flight.seen_by = np.union1d(flight.seen_by, lanes.threads[seen])
            flight.stamp = batch.history.ordering.stamp
    lanes.answer(at, passed, barriers)


def decode_mbarrier(at: Instruction, operands: Operands) -> tuple[Step, int]:
    match = _MBARRIER.fullmatch(at.opcode)
    if not match:
        raise Unmodelled(f"the instruction {at.opcode}")
    name = match[1]
    target, address, *rest = ("_", *at.operands) if at.operands[0][0] == "[" else at.operands
    _, read_base, offset = operands.address(address)
    read_number = operands.reader(rest[0] if rest else "1", S32)

    def step(lanes: Lanes) -> None:
        batch = lanes.batch
        batch.machine.spend(len(lanes.threads) // 3, 0)
        addresses = defined_address(lanes, read_base(lanes), at) + offset
        numbers = lanes.spread(concrete(read_number(lanes))).tolist()
        if name == "init":
            counts = zip(_keys(lanes, at, addresses), numbers, strict=True)
            batch.mbarriers.update((key, Mbarrier(n, n)) for key, n in counts)
            return
        barriers = mbarrier_at(lanes, at, addresses)
        pairs = zip(barriers, numbers, strict=True)
        if name == "inval":
            for key in set(_keys(lanes, at, addresses)):
                del batch.mbarriers[key]
        elif name.endswith("wait"):
            _wait(lanes, at, barriers, numbers)
        elif name.endswith("_tx"):
            batch.signals += 1
            for barrier, size in pairs:
                barrier.expect(size if name == "expect_tx" else -size)
        else:
            if at.opcode.startswith("cp"):
                async_copies.complete(lanes, -1)
            batch.history.ordering.release(lanes.numbers)
            batch.signals += 1
            lanes[target] = np.array([_arrive(*pair, at.opcode) for pair in pairs], S64)

    return step, 40
