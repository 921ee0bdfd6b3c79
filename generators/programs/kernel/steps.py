"""Schedule steps, and the calls to `s_tir.Schedule` that they stand for.

Steps are taken in phases, pick their loop among those that qualify, and are passed over where
they would race or exceed a limit of the GPU. So any list of steps is valid on any workload.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import Field

from generators import dtypes
from generators.frozen import Frozen
from generators.inputs import Input
from generators.programs.kernel.workload import Workload

Thread = Literal[
    "blockIdx.z",
    "blockIdx.y",
    "blockIdx.x",
    "vthread.x",
    "threadIdx.z",
    "threadIdx.y",
    "threadIdx.x",
]
THREADS: tuple[Thread, ...] = get_args(Thread)
Action = Literal[
    "compute_inline",
    "rfactor",
    "split",
    "fuse",
    "reorder",
    "vectorize",
    "cross_thread",
    "bind",
    "cache_write",
    "fuse_epilogue",
    "cache_shared",
    "cache_local",
    "unroll",
    "decompose_reduction",
]

# CUDA's limits, but for virtual threads, which TVM unrolls.
_MAX_EXTENT = {"blockIdx.y": 65535, "blockIdx.z": 65535, "threadIdx.z": 64, "vthread.x": 4}
# Half of CUDA's limit, so that a block's registers fit too.
_MAX_THREADS = 512
# For a whole tensor, since no tile is larger. Two of them and a reduction fit in 48 KiB.
_MAX_CACHED_BYTES = 16 * 1024
_MAX_UNROLLED = 32
# The vector widths that CUDA has for every dtype.
_LANES = (2, 4)
# For the stages that stay kernels of their own.
_PLAIN_THREADS = 32


class Step(Frozen):
    action: Action
    # Which loop or stage, counted round those that qualify.
    at: int = Field(default=0, ge=0)
    # A split's inner extent, a vector's lanes, or how far a reorder moves its loop.
    factor: int = Field(default=1, ge=1, le=1024)
    thread: Thread = "threadIdx.x"
    operand: int = Field(default=0, ge=0, le=1)


@dataclass(eq=False)
class _Loop:
    name: str
    extent: int
    reduces: bool
    # A thread axis, "vector" or "unrolled"; empty for a serial loop.
    role: str = ""


class Schedule:
    """Follows the main block's loops through the steps, writing the calls down."""

    def __init__(self, workload: Workload, inputs: Sequence[Input], steps: Sequence[Step]) -> None:
        extents = workload.extents([tensor.shape for tensor in inputs])
        self.lines = ['block = sch.get_sblock("main")']
        self.taken: list[Step] = []
        self._workload, self._inputs = workload, inputs
        self._loops = [_Loop(axis, n, axis in workload.reduced) for axis, n in extents.items()]
        self._count = 0
        self._cached: set[int | str] = set()
        # The other stages, each with its number of spatial loops.
        self._stages = dict.fromkeys(workload.producers, len(workload.operands[0]))
        if workload.epilogue:
            self._stages["epilogue"] = len(workload.output)
        if self._loops:
            self.lines.append(f"[{_names(self._loops)}] = sch.get_loops(block)")
        for phase in _PHASES:
            if callable(phase):
                phase(self)
                continue
            for step in steps:
                if step.action in phase and phase[step.action](self, step):
                    self.taken.append(step)

    @property
    def work(self) -> int:
        """The iterations of the main block, those that a predicate turns off included."""
        return math.prod(loop.extent for loop in self._loops)

    def _serial(self, reduces: bool | None = None) -> list[_Loop]:
        return [loop for loop in self._loops if not loop.role and reduces in (None, loop.reduces)]

    def _bound(self, prefix: str | tuple[str, ...] = THREADS) -> list[_Loop]:
        return [loop for loop in self._loops if loop.role.startswith(prefix)]

    def _is_cross_thread(self) -> bool:
        return any(loop.reduces for loop in self._bound())

    def _fits(self, elements: int) -> bool:
        return elements * dtypes.numpy_dtype(self._inputs[0].dtype).itemsize <= _MAX_CACHED_BYTES

    def _new(self, extent: int, reduces: bool) -> _Loop:
        self._count += 1
        return _Loop(f"{'r' if reduces else 's'}{self._count}", extent, reduces)

    def _divide(self, loop: _Loop, factor: int) -> _Loop:
        """Splits `loop`, and returns the inner part."""
        parts = [self._new(n, loop.reduces) for n in (math.ceil(loop.extent / factor), factor)]
        place = self._loops.index(loop)
        self._loops[place : place + 1] = parts
        self.lines.append(f"{_names(parts)} = sch.split({loop.name}, [None, {factor}])")
        return parts[1]

    def _arrange(self, loops: list[_Loop]) -> bool:
        changed = loops != self._loops
        if changed:
            self.lines.append(f"sch.reorder({_names(loops)})")
        self._loops = loops
        return changed

    def _compute_inline(self, step: Step) -> bool:
        stages = [stage for stage in self._workload.producers if stage in self._stages]
        if stages:
            del self._stages[stage := stages[step.at % len(stages)]]
            self.lines.append(f'sch.compute_inline(sch.get_sblock("{stage}"))')
        return bool(stages)

    def _rfactor(self, step: Step) -> bool:
        loop = _pick(self._serial(reduces=True), step)
        if not loop or "main" in self._stages:
            return False
        inner = self._divide(loop, step.factor)
        self.lines.append(f"block = sch.rfactor({inner.name}, factor_axis=0)")
        self.lines.append(f"[{_names(self._loops)}] = sch.get_loops(block)")
        inner.reduces = False
        self._stages["main"] = len(self._workload.output)
        return True

    def _split(self, step: Step) -> bool:
        loop = _pick(self._loops, step)
        return bool(loop and self._divide(loop, step.factor))

    def _fuse(self, step: Step) -> bool:
        pairs = zip(self._loops, self._loops[1:], strict=False)
        outer = _pick([one for one, other in pairs if one.reduces == other.reduces], step)
        if not outer:
            return False
        place = self._loops.index(outer)
        pair = self._loops[place : place + 2]
        fused = self._new(outer.extent * pair[1].extent, outer.reduces)
        self._loops[place : place + 2] = [fused]
        self.lines.append(f"{fused.name} = sch.fuse({_names(pair)})")
        return True

    def _reorder(self, step: Step) -> bool:
        loops = list(self._loops)
        if loops:
            moved = loops.pop(step.at % len(loops))
            loops.insert((step.at + step.factor) % len(self._loops), moved)
        return self._arrange(loops)

    def _reserve_vector(self, step: Step) -> bool:
        loop = _pick(self._serial(reduces=False)[::-1], step)
        if not loop or step.factor not in _LANES or self._bound("vector"):
            return False
        self._divide(loop, step.factor).role = "vector"
        return True

    def _cross_thread(self, step: Step) -> bool:
        loops = [] if self._bound("vector") else self._serial(reduces=True)
        return self._assign(loops, step.but(thread="threadIdx.x"))

    def _bind(self, step: Step) -> bool:
        # TVM's all-reduce has no form for virtual threads.
        if step.thread == "vthread.x" and self._is_cross_thread():
            return False
        return self._assign(self._serial(reduces=False), step)

    def _assign(self, loops: list[_Loop], step: Step) -> bool:
        limit = _MAX_EXTENT.get(step.thread, 2**31 - 1)
        if step.thread.startswith("threadIdx"):
            used = math.prod(loop.extent for loop in self._bound("threadIdx"))
            limit = min(limit, _MAX_THREADS // used)
        loop = _pick([loop for loop in loops if loop.extent <= limit], step)
        if not loop or self._bound(step.thread):
            return False
        loop.role = step.thread
        return True

    def _launch(self) -> None:
        """Moves the bound loops outermost and the vector innermost, and binds."""
        cross_thread = self._is_cross_thread()

        def depth(loop: _Loop) -> int:
            if loop.role in THREADS and not loop.reduces:
                return THREADS.index(loop.role)
            # A reduction across threads must have its loops innermost.
            return len(THREADS) + (loop.role == "vector" or (cross_thread and loop.reduces))

        self._arrange(sorted(self._loops, key=depth))
        if not any(not loop.reduces for loop in self._bound(("blockIdx", "threadIdx"))):
            above = self._loops[0].name if self._loops else "block"
            self._loops.insert(0, _Loop("unit", 1, reduces=False, role="blockIdx.x"))
            self.lines.append(f"unit = sch.add_unit_loop({above})")
        self.lines += [f'sch.bind({loop.name}, "{loop.role}")' for loop in self._bound()]

    def _private(self) -> list[_Loop]:
        """The loops whose body is one thread's: the last bound one, and those within it."""
        cross_thread = self._is_cross_thread()
        loops = [loop for loop in self._loops if not (cross_thread and loop.reduces)]
        last = [loop for loop in self._bound() if not loop.reduces][-1]
        return [loop for loop in loops[loops.index(last) :] if loop.role != "vector"]

    def _cache_write(self, step: Step) -> bool:
        tile = math.prod(loop.extent for loop in self._loops if not loop.reduces)
        if self._is_cross_thread() or "output" in self._cached or not self._fits(tile):
            return False
        self._cached.add("output")
        # A result is complete only outside every reduction loop.
        loops = self._private()
        complete = next((n for n, loop in enumerate(loops) if loop.reduces), len(loops))
        self.lines.append('store = sch.cache_write(block, 0, "local")')
        self.lines.append(
            f"sch.reverse_compute_at(store, {loops[step.at % complete].name}, "
            "preserve_unit_loops=True)"
        )
        return True

    def _fuse_epilogue(self, step: Step) -> bool:
        follows_a_copy = "output" in self._cached or not self._workload.reduced
        if "epilogue" not in self._stages or "main" in self._stages or not follows_a_copy:
            return False
        del self._stages["epilogue"]
        self.lines.append('sch.reverse_compute_inline(sch.get_sblock("epilogue"))')
        return True

    def _cache_read(self, step: Step, scope: str, loops: list[_Loop]) -> bool:
        if step.operand >= len(self._inputs) or step.operand in self._cached:
            return False
        shape = self._inputs[step.operand].shape
        padding = 2 * self._workload.radius
        if not shape or not self._fits(math.prod(shape[:-1]) * (shape[-1] + padding)):
            return False
        self._cached.add(step.operand)
        self.lines.append(f'load = sch.cache_read(block, {step.operand}, "{scope}")')
        loop = loops[step.at % len(loops)]
        self.lines.append(f"sch.compute_at(load, {loop.name}, preserve_unit_loops=True)")
        return True

    def _cache_local(self, step: Step) -> bool:
        return self._cache_read(step, "local", self._private())

    def _cache_shared(self, step: Step) -> bool:
        """Every thread of the block takes a share of the load."""
        if not self._cache_read(step, "shared", self._private()):
            return False
        threads, vector = self._bound("threadIdx"), step.factor in _LANES
        factors = [None, *(loop.extent for loop in threads), *[step.factor] * vector]
        if factors[1:]:
            rank = len(self._inputs[step.operand].shape)
            fused = f"sch.fuse(*sch.get_loops(load)[-{rank}:])"
            self.lines.append(f"parts = sch.split({fused}, {factors})")
        self.lines += [f'sch.bind(parts[{n}], "{t.role}")' for n, t in enumerate(threads, 1)]
        self.lines += ["sch.vectorize(parts[-1])"] * vector
        return True

    def _vectorize(self) -> None:
        self.lines += [f"sch.vectorize({loop.name})" for loop in self._bound("vector")]

    def _unroll(self, step: Step) -> bool:
        room = _MAX_UNROLLED // math.prod(loop.extent for loop in self._bound("unrolled"))
        loop = _pick([loop for loop in self._serial() if loop.extent <= room], step)
        if loop:
            loop.role = "unrolled"
            self.lines.append(f"sch.unroll({loop.name})")
        return bool(loop)

    def _decompose_reduction(self, step: Step) -> bool:
        loop = next((loop for loop in self._loops if loop.reduces), None)
        done = any(taken.action == step.action for taken in self.taken)
        if not loop or done or self._is_cross_thread():
            return False
        self.lines.append(f"sch.decompose_reduction(block, {loop.name})")
        return True

    def _launch_other_stages(self) -> None:
        for stage, rank in self._stages.items():
            loops = f'sch.get_loops(sch.get_sblock("{stage}"))'
            if rank:
                outer = f"sch.fuse(*{loops}[:{rank}])"
            else:
                found = f"{loops}[0]" if stage == "main" else f'sch.get_sblock("{stage}")'
                outer = f"sch.add_unit_loop({found})"
            self.lines += [
                f"blocks, threads = sch.split({outer}, [None, {_PLAIN_THREADS if rank else 1}])",
                'sch.bind(blocks, "blockIdx.x")',
                'sch.bind(threads, "threadIdx.x")',
            ]


_Take = Callable[[Schedule, Step], bool]
_PHASES: tuple[dict[Action, _Take] | Callable[[Schedule], None], ...] = (
    {"compute_inline": Schedule._compute_inline},
    {"rfactor": Schedule._rfactor},
    {"split": Schedule._split, "fuse": Schedule._fuse, "reorder": Schedule._reorder},
    {"vectorize": Schedule._reserve_vector},
    {"cross_thread": Schedule._cross_thread},
    {"bind": Schedule._bind},
    Schedule._launch,
    {"cache_write": Schedule._cache_write},
    {"fuse_epilogue": Schedule._fuse_epilogue},
    {"cache_shared": Schedule._cache_shared, "cache_local": Schedule._cache_local},
    Schedule._vectorize,
    {"unroll": Schedule._unroll},
    {"decompose_reduction": Schedule._decompose_reduction},
    Schedule._launch_other_stages,
)


def _pick(loops: list[_Loop], step: Step) -> _Loop | None:
    return loops[step.at % len(loops)] if loops else None


def _names(loops: list[_Loop]) -> str:
    return ", ".join(loop.name for loop in loops)
