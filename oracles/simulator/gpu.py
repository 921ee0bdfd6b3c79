"""The simulated device as a driver sees it: memory, modules and launches."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oracles.simulator.clusters import MAX_CLUSTER
from oracles.simulator.faults import Dim3, Fault, NeedsSkippedBlocks, Unmodelled
from oracles.simulator.geometry import Geometry
from oracles.simulator.history import History
from oracles.simulator.lanes import PASS_OVERHEAD, STEP_BUDGET, Batch, Machine
from oracles.simulator.memory import VARIABLE_SLOT, Region
from oracles.simulator.outline import outline_of
from oracles.simulator.ptx import Source, Variable
from oracles.simulator.rounding import arithmetic_mode
from oracles.simulator.sampling import MOST_STRETCHES, stretches
from oracles.simulator.scheduler import Program, Scheduler
from oracles.simulator.values import U8, UNKNOWN, UNSIGNED, literal

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_SHARED = 48 << 10
MAX_LOCAL = 512 << 10
# The shared memory that a block may have if its kernel opts in, by compute capability.
_OPT_IN_KIB = {
    75: 64,
    80: 163,
    86: 99,
    87: 163,
    89: 99,
    90: 227,
    100: 227,
    103: 227,
    110: 227,
    120: 99,
    121: 99,
}

# Batches are as large as stays in the processor's cache, and within a bound on memory.
_BATCH_LANES = 1 << 14
_BATCH_BYTES = 1 << 27
# Little would be saved by leaving out some of so few lanes.
_FEWEST_LANES_SAMPLED = 1 << 12
# Of the steps that are left: a launch that needs more is sampled, and its sample gets so many.
_WHOLE_SHARE, _SAMPLE_SHARE = 1 / 2, 1 / 8


class Architecture(NamedTuple):
    major: int
    minor: int
    max_shared_opt_in: int

    @classmethod
    def named(cls, name: str) -> "Architecture":
        match = re.fullmatch(r"sm_(\d{2,3})[af]?", name)
        if not match:
            raise ValueError(f"{name!r} is not a CUDA architecture such as sm_80")
        number = int(match[1])
        return cls(*divmod(number, 10), _OPT_IN_KIB.get(number, 48) << 10)


class Module:
    def __init__(self, ptx: str, as_written: Callable[[], str] | None = None) -> None:
        """`as_written` gives PTX that loads shared memory only where the source does, or none."""
        self.source, self.as_written = Source(ptx), as_written
        self.tables: dict[str, Region] = {}  # global and constant variables


class Function:
    def __init__(self, module: Module, name: str) -> None:
        if name not in module.source.functions:
            raise Fault("launch", "kernel not found", name)
        self.module = module
        self.program = Program(module.source.kernel(name))
        self.kernel = self.program.kernel
        # A variable is never written, so those that the kernel names are live on entry.
        used = self.program.flow.entry.live
        self.variables = {k: v for k, v in self.kernel.variables.items() if k in used}
        self.max_dynamic_shared = MAX_SHARED - self.bytes_in("shared")

    @cached_property
    def outline(self) -> Program | None:
        return outline_of(self.kernel)

    @cached_property
    def as_written(self) -> "Function | None":
        if not (ptx := self.module.as_written and self.module.as_written()):
            return None
        module = Module(ptx)
        module.tables = self.module.tables
        return Function(module, self.kernel.name)

    def bytes_in(self, space: str) -> int:
        return sum(v.size or 0 for v in self.variables.values() if v.space == space)


def _table(variable: Variable, base: int) -> Region:
    if not variable.size or variable.size > VARIABLE_SLOT // 2:
        raise Unmodelled("a global or constant variable that is external or very large")
    region = Region(variable.space, base, variable.size)
    region.undefined = None  # what has no initialiser starts as zero
    dtype = UNSIGNED[variable.item]
    items = [literal(text, dtype) for text in re.findall(r"[^\s{},]+", variable.initialiser or "")]
    region.data.view(dtype)[: len(items)] = items
    return region


def _parameter(value: bytes, base: int) -> Region:
    """For a kernel that takes its address, as of a tensor map."""
    region = Region("param", base, len(value))
    region.undefined, region.data[: len(value)] = None, np.frombuffer(value, U8)
    return region


class Gpu:
    def __init__(self, arch: str = "sm_80") -> None:
        self.machine = Machine()
        self.begin(arch)

    def begin(self, arch: str) -> None:
        """Starts a case, with a fresh budget. Allocations stay."""
        self.architecture = Architecture.named(arch)
        self.launches = 0
        self.machine.origins.clear()
        self.renew(may_sample=False)

    def renew(self, *, may_sample: bool, budgets: int = 1) -> None:
        """Gives a fresh budget, and says whether a launch that would use it up is sampled.

        Any further budgets are only for what sampling cannot shorten, such as a few long blocks.
        """
        self.may_sample = may_sample
        self.machine.steps_left = budgets * STEP_BUDGET
        self._spare = (budgets - 1) * STEP_BUDGET
        # Outlines have a budget of their own, which covers as much memory as the device has.
        self._outliner = replace(self.machine, steps_left=2 * STEP_BUDGET)
        # Of the launches that were sampled.
        self.blocks_run = self.blocks_skipped = 0
        # The byte that `read` gives for an unknown one. With none, it gives up.
        self.filler: int | None = None

    def allocate(self, size: int) -> int:
        return self.machine.heap.allocate(size)

    def free(self, address: int) -> None:
        self.machine.heap.free(address)

    def write(self, address: int, data: bytes) -> None:
        if data:
            region, span = self.machine.heap.span(address, len(data), "write")
            region.data[span] = np.frombuffer(data, U8)
            if region.undefined is not None:
                region.undefined[span] = 0
                region.settle()

    def read(self, address: int, size: int) -> bytes:
        """A copy to the host: the point at which undefined data becomes a fault."""
        if not size:
            return b""
        region, span = self.machine.heap.span(address, size, "read")
        if region.undefined is None or not (undefined := region.undefined[span] != 0).any():
            return region.data[span].tobytes()
        if (wrong := undefined & (region.origin is None or region.origin[span] != UNKNOWN)).any():
            what = "uninitialised data reaches an output"
            byte = span.start + int(wrong.argmax())
            origin = 0 if region.origin is None else int(region.origin[byte])
            raise self.machine.origins.fault(what, origin) or Fault(
                "memory", what, address=region.describe(byte), detail="which was never written"
            )
        if self.filler is None:
            raise NeedsSkippedBlocks("a value that the host reads")
        return np.where(undefined, U8.type(self.filler), region.data[span]).tobytes()

    def copy(self, to: int, source: int, size: int) -> None:
        if not size:
            return
        old, read = self.machine.heap.span(source, size, "read")
        new, written = self.machine.heap.span(to, size, "write")
        new.data[written] = old.data[read]
        if old.undefined is not None:
            for target, shadow in zip(new.shadow(), old.shadow(), strict=True):
                target[written] = shadow[read]
        elif new.undefined is not None:
            new.undefined[written] = 0
        new.settle()

    def allow_dynamic_shared(self, function: Function, size: int) -> None:
        limit = self.architecture.max_shared_opt_in - function.bytes_in("shared")
        if size > limit:
            detail = f"{size} dynamic bytes against a limit of {limit}"
            raise Fault("launch", "too much shared memory", function.kernel.name, detail=detail)
        function.max_dynamic_shared = size

    def launch(
        self,
        function: Function,
        grid: Dim3,
        block: Dim3,
        shared: int,
        arguments: Sequence[bytes],
        cluster: int = 1,
    ) -> None:
        self.launches += 1
        cluster = max(cluster, function.kernel.cluster)
        check_limits(function, grid, block, shared, cluster)
        geometry = Geometry(function.kernel.name, grid, block, 0, cluster)
        aliased, steps = self.machine.heap.aliased(arguments), self.machine.steps_left
        has_shared = any(each.space == "shared" for each in function.variables.values())
        history = History(geometry, aliased, may_undo=has_shared)
        try:
            self._run(function, shared, arguments, history)
        except Fault as fault:
            # NVRTC may load ahead of a condition, and drop the value where that turns out false.
            if fault.what != "shared read-write race" or not function.as_written:
                raise
            history.undo()
            self.machine.steps_left, again = steps, History(geometry, aliased, may_undo=False)
            self._run(function.as_written, shared, arguments, again)

    def _run(
        self, function: Function, shared: int, arguments: Sequence[bytes], history: History
    ) -> None:
        geometry, cluster = history.geometry, history.geometry.cluster
        kernel, program = function.kernel, function.program
        named = dict(zip(kernel.parameters, arguments, strict=True))
        addresses = program.operands.addresses
        names = {addresses[name] // VARIABLE_SLOT: name for name in (*function.variables, *named)}

        def variable(batch: Batch, slot: int) -> Region | None:
            name = names.get(slot // VARIABLE_SLOT)
            if name is None:
                return None
            if name in named:
                return _parameter(named[name], addresses[name])
            declared, base = kernel.variables[name], addresses[name]
            size = shared if declared.size is None else declared.size
            copies = {"shared": batch.blocks, "local": len(batch.exited)}.get(declared.space)
            if copies:
                region = Region(declared.space, base, size, copies)
                if declared.space == "shared" and program.uses_the_proxy:
                    region.watch_for_the_proxy()
                return region
            if name not in function.module.tables:
                function.module.tables[name] = _table(declared, base)
            return function.module.tables[name]

        # A statement may leave an 8-byte register, and a byte of memory has nine of shadow.
        per_thread = 8 * len(kernel.body) + 10 * function.bytes_in("local")
        per_block = geometry.padded * per_thread + 10 * (function.bytes_in("shared") + shared)
        step = max(1, min(_BATCH_LANES // geometry.padded, _BATCH_BYTES // per_block))
        step = max(step - step % cluster, cluster)

        def run(blocks: range, outline: Program | None = None) -> None:
            machine = self._outliner if outline else self.machine
            most = max(1, _BATCH_LANES // geometry.padded) if outline else step
            for first in blocks[::most]:
                place, count = geometry._replace(first_block=first), min(most, blocks.stop - first)
                batch = Batch(machine, place, count, named, variable, history, bool(outline))
                Scheduler(outline or program, batch).run()

        total = math.prod(geometry.grid)
        with arithmetic_mode():
            if self.may_sample and cluster == 1 and total * geometry.padded > _FEWEST_LANES_SAMPLED:
                self._run_enough(function, total, step, run)
            else:
                run(range(total))
        history.end()

    def _run_enough(
        self, function: Function, total: int, step: int, run: Callable[..., None]
    ) -> None:
        """The first block tells what each costs, in batches of `step`."""
        machine = self.machine
        steps, passes = machine.steps_left, machine.passes
        usual = max(steps - self._spare, 0)
        run(range(1))
        overhead = (machine.passes - passes) * PASS_OVERHEAD
        each = steps - machine.steps_left - overhead + overhead / step
        if each * total <= _WHOLE_SHARE * usual or function.outline is None:
            run(range(1, total))
            return
        affordable = int((_SAMPLE_SHARE * usual - MOST_STRETCHES * overhead) / each)
        for blocks, is_run in stretches(total, affordable):
            self.blocks_run += len(blocks) * is_run
            self.blocks_skipped += len(blocks) * (not is_run)
            run(range(blocks.start or 1, blocks.stop), None if is_run else function.outline)


def check_limits(function: Function, grid: Dim3, block: Dim3, shared: int, cluster: int) -> None:
    if cluster > MAX_CLUSTER:
        raise Unmodelled(f"a cluster of more than {MAX_CLUSTER} blocks")
    threads, bound = math.prod(block), function.kernel.max_threads or MAX_THREADS
    local, allowed = function.bytes_in("local"), function.max_dynamic_shared
    checks = [
        (0 in grid or 0 in block, "empty launch", f"grid {grid} and block {block}"),
        (any(np.greater(grid, MAX_GRID)), "grid too large", f"{grid} against {MAX_GRID}"),
        (any(np.greater(block, MAX_BLOCK)), "block too large", f"{block} against {MAX_BLOCK}"),
        (threads > MAX_THREADS, "block too large", f"{threads} threads against {MAX_THREADS}"),
        (threads > bound, "block exceeds launch bounds", f"{threads} threads against {bound}"),
        (shared > allowed, "too much shared memory", f"{shared} dynamic bytes against {allowed}"),
        (grid[0] % cluster, "grid not made of clusters", f"{grid[0]} blocks by {cluster}"),
        (local > MAX_LOCAL, "too much local memory", f"{local} bytes against {MAX_LOCAL}"),
    ]
    for broken, what, detail in checks:
        if broken:
            raise Fault("launch", what, function.kernel.name, detail=detail)
