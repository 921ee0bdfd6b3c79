"""Runs a batch of blocks. The lanes at the earliest basic block go first, so that lanes which
parted at a branch meet again, and a barrier opens when no lane can go on.
"""

from functools import cache

import numpy as np

from oracles.simulator.decode import decode
from oracles.simulator.faults import Fault, NeedsSkippedBlocks, Unmodelled
from oracles.simulator.flow import Block, Flow, registers
from oracles.simulator.lanes import Batch, Lanes, Step
from oracles.simulator.operands import Operands
from oracles.simulator.ordering import WARP
from oracles.simulator.ptx import Instruction, Kernel
from oracles.simulator.values import (
    PRED,
    S64,
    SIGNED,
    UNKNOWN,
    Partial,
    Value,
    is_unknown,
    put,
    spoil,
)
from oracles.simulator.wgmma import guarded

# A thread that tests a barrier this often, while nothing else happens, is waiting in a loop.
_FRUITLESS_TESTS = 8
# In passes over the lanes.
_SWITCH_COST, _SAVE_COST, _BARRIER_COST = 20, 6, 20


class Program:
    """A kernel, decoded a basic block at a time as lanes first reach it."""

    def __init__(self, kernel: Kernel, flow: Flow | None = None) -> None:
        self.kernel = kernel
        self.flow = flow or Flow(kernel.body)
        self.operands = Operands(kernel)
        self.code, self.rejoin = cache(self._decode), cache(self.flow.rejoin)
        instructions = [each for each in kernel.body if isinstance(each, Instruction)]
        products = [at for at in instructions if at.opcode.startswith("wgmma.mma")]
        self.uses_the_proxy = bool(products) or any(".bulk" in at.opcode for at in instructions)
        self._accumulators = {name for at in products for name in registers(at)[0]}

    def _decode(self, block: Block) -> tuple[list[Step], int]:
        decoded = [decode(at, self.operands) for at in block.instructions]
        steps = [step for step, _ in decoded]
        if self._accumulators:
            pairs = zip(steps, block.instructions, strict=True)
            steps = [guarded(step, at, self._accumulators) for step, at in pairs]
        return steps, 2 + sum(cost for _, cost in decoded)


Queue = dict[Block, list[Value]]


def _divided(queue: Queue, is_chosen: Value) -> tuple[Queue, Queue]:
    """The lanes that are chosen, and the others."""
    halves: tuple[Queue, Queue] = {}, {}
    for block, groups in queue.items():
        positions = np.sort(np.concatenate(groups))
        for half, wanted in zip(halves, (is_chosen, ~is_chosen), strict=True):
            if len(group := positions[wanted[positions]]):
                half[block] = [group]
    return halves


class Scheduler:
    def __init__(self, program: Program, batch: Batch) -> None:
        self.program = program
        self.batch = batch
        self.home = Lanes(batch)  # every lane's registers, as of when it last stopped
        self.everyone = np.arange(len(batch.threads))
        self.ready: Queue = {program.flow.entry: [self.everyone]}
        self.at_barrier: Queue = {}
        # Warps that wait for others, at a named barrier or an mbarrier.
        self.parked: Queue = {}
        self.signals_seen, self.fruitless = -1, 0
        # By join: the threads that undefined data steered, and the registers it had a say in.
        self.doubts: dict[Block, list[tuple[Value, set[str]]]] = {}

    def run(self) -> None:
        try:
            self._run()
        except Fault:
            # Some lanes may be on a path that they would not really take.
            if self.batch.doubt is not None and UNKNOWN in self.batch.doubt:
                raise NeedsSkippedBlocks("a branch") from None
            raise

    def _run(self) -> None:
        self._leave_unwritten_registers_undefined()
        while self.ready:
            block = min(self.ready, key=lambda block: block.rank)
            groups = self.ready.pop(block)
            positions = groups[0] if len(groups) == 1 else np.sort(np.concatenate(groups))
            whole = len(positions) == len(self.everyone) > 1
            self._advance(self.home if whole else self.home.subset(positions), positions, block)
            if self.batch.stalled is not None:
                self._park()
            if self.parked and not self.ready:
                self._resume()
            if self.at_barrier and not self.ready:
                self._pass_barrier()
        self.batch.history.barrier()

    def _leave_unwritten_registers_undefined(self) -> None:
        origin = UNKNOWN if self.batch.are_skipped else None
        for name in self.program.flow.entry.live:
            if bits := self.program.kernel.register_bits(name):
                if origin is None:
                    origin = self.home.new_origin(None, "a variable that was never set")
                zero = (PRED if bits == 1 else SIGNED[bits // 8]).type(0)
                self.home[name] = Partial(zero, ~zero, origin)

    def _advance(self, lanes: Lanes, positions: Value, block: Block) -> None:
        """Runs lanes until they part, exit, or must let others catch up."""
        machine, end, count = self.batch.machine, self.program.flow.exit, len(positions)
        rival = min((other.rank for other in self.ready), default=len(self.program.flow.blocks))
        ran: set[Block] = set()
        machine.spend(_SWITCH_COST, count)
        while True:
            steps, cost = self.program.code(block)
            machine.spend(cost, count)
            if block in self.doubts:
                self._end_doubt(lanes, positions, block)
            for step in steps:
                step(lanes)
            ran.add(block)
            if not block.successors:
                return
            following = block.successors[0]
            if block.predicate:
                taken = lanes[block.predicate]
                if type(taken) is Partial:
                    self._begin_doubt(lanes, block, taken)
                    taken = taken.value
                takers = np.count_nonzero(taken) if taken.ndim else count * bool(taken)
                if not takers:
                    following = block.successors[1]
                elif takers < count:
                    self._save(lanes, ran, block.successors)
                    self._queue(following, positions[taken])
                    self._queue(block.successors[1], positions[~taken])
                    return
            elif block.barrier:
                if self.ready or self.at_barrier or self.parked:
                    self._save(lanes, ran, block.successors)
                    self.at_barrier.setdefault(block, []).append(positions)
                    return
                self._open_barrier()
            if following is end or following.rank >= rival or self.batch.stalled is not None:
                self._save(lanes, ran, [following])
                self._queue(following, positions)
                return
            block = following

    def _park(self) -> None:
        """Sets aside whole warps, so that their lanes still meet again after a branch."""
        batch = self.batch
        assert batch.stalled is not None
        stalled = np.isin(batch.threads // WARP, batch.stalled // WARP)
        (parked, self.ready), batch.stalled = _divided(self.ready, stalled), None
        for block, groups in parked.items():
            self.parked.setdefault(block, []).extend(groups)

    def _pass_barrier(self) -> None:
        self._check_same_barrier()
        for barrier, groups in self.at_barrier.items():
            for group in groups:
                self._queue(barrier.successors[0], group)
        self.at_barrier = {}
        self._open_barrier()

    def _resume(self) -> None:
        batch = self.batch
        signals = batch.signals + int(np.count_nonzero(batch.exited))
        self.fruitless = (self.fruitless + 1) * (self.signals_seen == signals)
        self.signals_seen = signals
        if not (self.fruitless and self._free_the_others()):
            if self.fruitless > _FRUITLESS_TESTS:
                raise self._deadlock()
            self.ready, self.parked = self.parked, {}

    def _free_the_others(self) -> bool:
        """Blocks that are whole at their own barrier or, failing that, lanes that test nothing."""
        batch = self.batch
        blocks = batch.threads // batch.geometry.padded
        parked = np.concatenate([group for groups in self.parked.values() for group in groups])
        whole, waiting = _divided(self.at_barrier, ~np.isin(blocks, blocks[parked]))
        if whole:
            self.at_barrier = whole
            self._pass_barrier()
            self.at_barrier = waiting
        else:
            self.ready, self.parked = _divided(
                self.parked, ~np.isin(batch.threads, [*batch.polling])
            )
        self.fruitless *= not self.ready
        return bool(self.ready)

    def _deadlock(self) -> Exception:
        """A wrong count of bytes is the likelier cause, so it is named first."""
        waits = [(t, at, barrier) for t, (at, barrier) in self.batch.polling.items() if barrier]
        if not waits:
            return Unmodelled("threads that wait at a barrier which no other warp goes on to open")
        thread, at, barrier = max(waits, key=lambda each: bool(each[2].bytes_due))
        what, detail = "a wait that never ends", f"its phase lacks {barrier.pending} arrivals"
        if due := barrier.bytes_due:
            what = "wrong transaction count"
            detail = f"{abs(due)} bytes {'fewer' if due > 0 else 'more'} come than were expected"
        return self.batch.geometry.fault("race", what, at, thread, detail=detail)

    def _queue(self, block: Block, positions: Value) -> None:
        if block is self.program.flow.exit:
            self.batch.exited[self.batch.threads[positions]] = True
        else:
            self.ready.setdefault(block, []).append(positions)

    def _save(self, lanes: Lanes, ran: set[Block], following: list[Block]) -> None:
        """Copies home the registers that these lanes have changed and will need."""
        home = self.home
        if lanes is home:
            return
        names = {name for block in ran for after in following for name in block.writes & after.live}
        others = [*self.ready, *self.parked, *(block.successors[0] for block in self.at_barrier)]
        self.batch.machine.spend(_SAVE_COST * len(names), len(self.everyone) // 3)
        for name in names:
            old = home.get(name) if any(name in block.live for block in others) else None
            home[name] = put(old, lanes.positions, lanes[name], len(self.everyone))

    def _check_same_barrier(self) -> None:
        batch = self.batch
        waits_at = np.full(batch.blocks, -1)
        for block, groups in self.at_barrier.items():
            assert block.barrier
            if "aligned" not in block.barrier.opcode:
                continue  # this form may be reached at different places
            lanes = self.home.subset(np.sort(np.concatenate(groups)))
            if (apart := waits_at[lanes.blocks] >= 0).any():
                fault = lanes.fault("race", "divergent barrier", block.barrier, apart)
                fault.detail = "other threads of the block wait at another barrier"
                raise fault
            waits_at[lanes.blocks] = block.rank

    def _open_barrier(self) -> None:
        batch = self.batch
        batch.machine.spend(_BARRIER_COST, len(self.everyone))
        for at, late in batch.awaited:
            if (stuck := late & ~batch.exited).any():
                detail = "it names this thread, which goes to a barrier instead"
                raise batch.geometry.fault(
                    "race", "bad shuffle mask", at, stuck.argmax(), detail=detail
                )
        batch.awaited.clear()
        batch.history.barrier()

    def _begin_doubt(self, lanes: Lanes, branch: Block, predicate: Partial) -> None:
        """A branch on undefined data is harmless if all that it decides is thrown away.

        So it is no fault in itself: what its lanes store before the two sides meet is undefined,
        and so are the registers that either side sets.
        """
        batch, (join, names, stores) = self.batch, self.program.rejoin(branch)
        # A store on the side that is not taken would be missed.
        if (stores or batch.are_skipped) and is_unknown(predicate).any():
            raise NeedsSkippedBlocks("a branch")
        if batch.doubt is None:
            batch.doubt = np.zeros(len(batch.exited), S64)
        fresh = predicate.bits & (batch.doubt[lanes.threads] == 0)
        if fresh.any():
            batch.doubt[lanes.threads[fresh]] = lanes.spread(predicate.origin)[fresh]
            self.doubts.setdefault(join, []).append((lanes.threads[fresh], names))

    def _end_doubt(self, lanes: Lanes, positions: Value, join: Block) -> None:
        doubt = self.batch.doubt
        assert doubt is not None
        for threads, names in self.doubts.pop(join):
            here = np.isin(lanes.threads, threads)
            for name in names:
                value = lanes[name] = spoil(lanes[name], here, doubt[lanes.threads])
                if lanes is not self.home:
                    self.home[name] = put(self.home.get(name), positions, value, len(self.everyone))
            doubt[lanes.threads[here]] = 0
            if len(later := np.setdiff1d(threads, lanes.threads)):
                self.doubts.setdefault(join, []).append((later, names))
        if not self.doubts:
            self.batch.doubt = None
