"""`cp.async`: copies from global to shared memory that end only when their thread waits for them.

The data is stored at once, and its place is marked as in flight, which makes using it a fault. The
store is logged both then and at the wait, since it may be made at any time between the two.
"""

import re

import numpy as np

from oracles.simulator.access import Pointer, Site, defined_address
from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import Copy, Lanes, Step
from oracles.simulator.operands import Operands
from oracles.simulator.ops import lookup
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import PRED, S32, U8, Value, concrete, put, take

_COPY = re.compile(r"cp\.async\.c[ag]\.shared(::cta)?\.global(\.L2::\w+)*")


def _fetch(lanes: Lanes, at: Instruction, addresses: Value, count: int, size: int) -> list[Value]:
    """The words of a copy of `size` bytes, of which `count` are read and the rest are zeros."""
    if count >= size:
        return Site(at, "global", S32, size // 4).load(lanes, Pointer(addresses))
    if count and (misaligned := addresses % size != 0).any():
        raise lanes.fault("memory", "misaligned global read", at, misaligned)
    pointer, pack = Pointer(addresses), lookup("pack4.b32")
    assert pack
    data = [Site(at, "global", U8, 1, i).load(lanes, pointer)[0] for i in range(count)]
    data += [np.uint8(0)] * (size - count)
    return [pack.track(*data[i : i + 4]) for i in range(0, size, 4)]


def _decode_copy(at: Instruction, operands: Operands) -> Step:
    to, source, size_text, *rest = at.operands[: -1 if "cache_hint" in at.opcode else None]
    (_, read_to, to_offset), (_, read_source, offset) = map(operands.address, (to, source))
    size = int(size_text, 0)
    # The last operand is the number of bytes to read, or a predicate that says to read none.
    ignores = bool(rest) and operands.kernel.register_bits(rest[0].lstrip("!")) == 1
    read_count = operands.reader(rest[0] if rest else size_text, PRED if ignores else S32)
    site = Site(at, "shared", S32, size // 4, to_offset)

    def step(lanes: Lanes) -> None:
        counts = defined_address(lanes, read_count(lanes), at)
        counts = size * (1 - counts) if ignores else counts
        sources, words = read_source(lanes), [np.int32(0)] * (size // 4)
        for count in np.unique(counts[counts != 0]).tolist():
            positions = np.flatnonzero(counts == count)
            some = lanes.subset(positions)
            addresses = defined_address(some, take(sources, positions), at) + offset
            pairs = zip(words, _fetch(some, at, addresses, count, size), strict=True)
            words = [put(old, positions, new, len(counts)) for old, new in pairs]
        pointer = Pointer(defined_address(lanes, read_to(lanes), at))
        site.store(lanes, pointer, words)
        region, places = site.words(lanes, pointer)
        region.fly(places, 1)
        values = np.stack([lanes.spread(concrete(word)) for word in words], 1)
        groups = lanes.batch.groups[lanes.threads]
        lanes.batch.copies.append(Copy(at, region, lanes.threads, groups, places, values))

    return step


def complete(lanes: Lanes, newest: int) -> None:
    """Ends these lanes' copies, but for those of the `newest` groups. -1 takes the open one too."""
    batch, history = lanes.batch, lanes.batch.history
    limits = np.full(len(batch.groups), -1)
    limits[lanes.threads] = batch.groups[lanes.threads] - newest
    first = lanes.numbers[0] - lanes.threads[0]
    copies, batch.copies = batch.copies, []
    batch.machine.spend(3 * len(copies), len(lanes.threads))
    for copy in copies:
        done = copy.groups < limits[copy.threads]
        if done.any():
            at, region, threads, _, places, values = copy.only(done)
            region.fly(places, -1)
            threads = threads.repeat(places.shape[1]) + first
            history.log(region, at, True, threads, 0, places.ravel(), values.ravel())
        if not done.all():
            batch.copies.append(copy.only(~done))


def _commit(lanes: Lanes) -> None:
    lanes.batch.groups[lanes.threads] += 1


def decode_async_copy(at: Instruction, operands: Operands) -> tuple[Step, int]:
    if _COPY.fullmatch(at.opcode):
        return _decode_copy(at, operands), 160
    steps: dict[str, Step] = {
        "cp.async.commit_group": _commit,
        "cp.async.wait_group": lambda lanes: complete(lanes, int(at.operands[0], 0)),
        "cp.async.wait_all": lambda lanes: complete(lanes, -1),
    }
    if at.opcode not in steps:
        raise Unmodelled(f"the instruction {at.opcode}")
    return steps[at.opcode], 10
