"""What the asynchronous proxy's reads of shared memory require, for TMA and `wgmma` alike."""

import numpy as np

from oracles.simulator.access import Pointer, Site
from oracles.simulator.lanes import Hold, Lanes, Step
from oracles.simulator.operands import Operands
from oracles.simulator.ptx import Instruction


def read(lanes: Lanes, site: Site, pointer: Pointer, held_by: str) -> None:
    """Stores must have been fenced, and none may follow until that kind of group is awaited."""
    region, words = site.distinct_words(lanes, pointer)
    assert region.unfenced is not None and region.held is not None
    if (unfenced := region.unfenced[words]).any():
        where = region.describe(int(words[unfenced.argmax()]) * 4 % region.stride)
        fault = lanes.fault("race", "missing proxy fence", site.at, 0, where)
        fault.detail = "which a thread has stored, with no fence.proxy.async since"
        raise fault
    if held_by:
        threads = np.unique(lanes.threads)
        region.held[words] += 1
        groups = lanes.batch.groups_of(held_by)[threads]
        lanes.batch.holds.append(Hold(held_by, threads, groups, region, words))


def commit(lanes: Lanes, kind: str) -> None:
    lanes.batch.groups_of(kind)[lanes.threads] += 1


def wait(lanes: Lanes, kind: str, newest: int) -> None:
    """Ends these lanes' groups, but for the `newest`."""
    batch = lanes.batch
    ended = batch.groups_of(f"{kind} ended")
    ended[lanes.threads] = np.maximum(
        ended[lanes.threads], batch.groups_of(kind)[lanes.threads] - newest
    )
    holds, batch.holds = batch.holds, []
    for hold in holds:
        if hold.kind != kind or (hold.groups >= ended[hold.threads]).any():
            batch.holds.append(hold)
        elif hold.region and hold.region.held is not None:
            hold.region.held[hold.words] -= 1


def decode_fence(at: Instruction, _: Operands) -> tuple[Step, int]:
    """One thread's fence counts for its block, since a barrier may have passed the stores on."""

    def step(lanes: Lanes) -> None:
        for region in lanes.batch.regions():
            if region.unfenced is not None:
                region.unfenced.reshape(lanes.batch.blocks, -1)[np.unique(lanes.blocks)] = False

    return step if ".async" in at.opcode and ".global" not in at.opcode else lambda _: None, 10
