"""Clusters of blocks: the addresses of each other's shared memory, and their barrier."""

import numpy as np

from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import Lanes, Step
from oracles.simulator.memory import HEAP_START, VARIABLE_SLOT, WINDOW
from oracles.simulator.operands import Operands
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import S32, S64, TYPES, Value, concrete

# A variable lies in the upper half of its slot. The lower half has a window for each rank.
MAX_CLUSTER = VARIABLE_SLOT // 2 // WINDOW
_LAST = MAX_CLUSTER - 1


def resolved(lanes: Lanes, addresses: Value) -> tuple[Value, Value]:
    """For each lane: the address within a block, and that block's number in the batch."""
    size = lanes.batch.geometry.cluster
    window = addresses % VARIABLE_SLOT // WINDOW
    rank = _LAST - window
    is_mapped = (addresses >= VARIABLE_SLOT) & (addresses < HEAP_START)
    is_mapped = is_mapped & (rank >= 0) & (rank < size)
    blocks = np.where(is_mapped, lanes.blocks - lanes.blocks % size + rank, lanes.blocks)
    return addresses + is_mapped * (rank + 1) * WINDOW, blocks


def in_block(address: Value, rank: Value) -> Value:
    return address - (rank + 1) * WINDOW


def decode_mapping(at: Instruction, operands: Operands) -> tuple[Step, int]:
    """`mapa`."""
    target, address, rank = at.operands
    dtype = TYPES[at.opcode.rpartition(".")[2]]
    read_address, read_rank = operands.reader(address, dtype), operands.reader(rank, S32)

    def step(lanes: Lanes) -> None:
        ranks = lanes.require_defined(read_rank(lanes), "uninitialised data decides a rank", at)
        if (absent := lanes.spread((ranks < 0) | (ranks >= lanes.batch.geometry.cluster))).any():
            raise lanes.fault("memory", "a block that the cluster lacks", at, absent)
        own, _ = resolved(lanes, lanes.spread(concrete(read_address(lanes))).astype(S64))
        lanes[target] = in_block(own, ranks).astype(dtype)

    return step, 10


def decode_barrier(at: Instruction, _: Operands) -> tuple[Step, int]:
    """Its arrival, and one turn of the loop that waits for the others."""
    if not at.opcode.startswith(("barrier.cluster.arrive", "barrier.cluster.wait")):
        raise Unmodelled(f"the instruction {at.opcode}")

    def arrive(lanes: Lanes) -> None:
        batch = lanes.batch
        batch.cluster_arrivals[lanes.threads] += 1
        batch.signals += 1
        if ".relaxed" not in at.opcode:
            batch.history.ordering.release(lanes.numbers)

    def wait(lanes: Lanes) -> None:
        batch = lanes.batch
        threads = batch.geometry.cluster * batch.geometry.padded
        counts = np.where(batch.exited, np.iinfo(S32).max, batch.cluster_arrivals)
        least = counts.reshape(-1, threads).min(1)[lanes.threads // threads]
        passed = least >= batch.cluster_arrivals[lanes.threads]
        batch.history.ordering.acquire(lanes.numbers[passed])
        lanes.answer(at, passed)

    return arrive if ".arrive" in at.opcode else wait, 20
