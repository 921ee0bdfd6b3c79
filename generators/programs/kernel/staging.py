"""Kernels of one thread block that copy each input to an output through a shared buffer."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from generators import dtypes
from generators.arithmetic import Arithmetic, Undefined, Value, require
from generators.build import Build
from generators.case import Calling, Case, Program, Shrinkers
from generators.dtypes import Array, ArrayModule
from generators.frozen import Frozen
from generators.inputs import Input
from generators.programs.kernel.shrinkers import (
    in_each,
    replaced,
    reshaped,
    restore_defaults,
    without,
)
from generators.shrinkers import usual

MAX_THREADS = 1024
# Well within the 48 KiB that every card gives a block, however TVM aligns the buffers.
MAX_SHARED_BYTES = 32 * 1024
# Whether a buffer fails hangs on its size modulo a word, so halving skips the smallest that do.
# Two words of int1 and one element more cover every remainder.
_SIZES_TRIED = 65

Order = Literal["same", "reversed", "rotated"]


class _Permutation(NamedTuple):
    source: str  # where flat element {i} of {size} is read from
    apply: Callable[[ArrayModule, Array], Array]


_ORDERS: dict[Order, _Permutation] = {
    "same": _Permutation("{i}", lambda xp, flat: flat),
    "reversed": _Permutation("({size} - 1 - {i})", lambda xp, flat: flat[::-1]),
    "rotated": _Permutation("(({i} + 1) % {size})", lambda xp, flat: xp.roll(flat, -1)),
}


class Buffer(Frozen):
    """A shared buffer with the shape and dtype of the input at its position."""

    scope: Literal["shared", "shared.dyn"] = "shared"
    order: Order = "same"


class Staging(Program):
    type: Literal["staging"] = "staging"
    calling: ClassVar[Calling] = "kernel"
    buffers: tuple[Buffer, ...] = Field(min_length=1, max_length=16)
    # None is a thread for each element of the largest buffer.
    threads: int | None = Field(default=None, ge=1, le=MAX_THREADS)
    # Each buffer is read back before the next is filled, so TVM may reuse its storage.
    in_turn: bool = False
    # Otherwise the barriers are left to TVM's ThreadSync pass.
    writes_barriers: bool = True

    def operators(self) -> tuple[str, ...]:
        return tuple(
            buffer.scope if buffer.order == "same" else f"{buffer.order} {buffer.scope}"
            for buffer in self.buffers
        )

    def traits(self) -> set[str]:
        # A fault that needs a permutation is one of indexing, whatever the scope and the order.
        return {each.scope if each.order == "same" else "a permuted read" for each in self.buffers}

    def shrinkers(self, case: Case) -> Shrinkers:
        structure = drop_buffers, restore_defaults, in_each("buffers")
        return usual(structure, (shorten_buffers, use_fewer_threads))

    def describe(self, inputs: Sequence[Input]) -> str:
        pairs = zip(self.operators(), inputs, strict=False)
        return ", ".join(f"{name} {tensor}" for name, tensor in pairs)

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        values = list(inputs.values())
        require(len(values) == len(self.buffers), "each buffer needs one input")
        if any(array.ndim == 0 or array.size == 0 for array, _ in values):
            raise Undefined("a buffer needs an axis and an element")
        nbytes = sum(array.size * dtypes.numpy_dtype(dtype).itemsize for array, dtype in values)
        require(nbytes <= MAX_SHARED_BYTES, "the buffers do not fit in shared memory")
        return [
            Value(_ORDERS[b.order].apply(arithmetic.xp, array.ravel()).reshape(array.shape), dtype)
            for b, (array, dtype) in zip(self.buffers, values, strict=True)
        ]

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        threads = self.threads or min(max(tensor.size for tensor in inputs), MAX_THREADS)
        parameters = ", ".join(
            f'{side}{n}: T.Buffer({tensor.shape}, "{tensor.dtype}")'
            for side in "ab"
            for n, tensor in enumerate(inputs)
        )
        return "\n".join(
            [
                "@I.ir_module(s_tir=True)",
                "class mod:",
                "    @T.prim_func(s_tir=True)",
                f"    def main({parameters}):",
                f'        for t in T.thread_binding({threads}, "threadIdx.x"):',
                *(" " * 12 + line for line in self._body(inputs, threads)),
                "",
            ]
        )

    def _body(self, inputs: Sequence[Input], threads: int) -> Iterator[str]:
        numbers = range(len(inputs))
        for n, tensor in enumerate(inputs):
            scope = self.buffers[n].scope
            yield f's{n} = T.alloc_buffer({tensor.shape}, "{tensor.dtype}", scope="{scope}")'
        for group in [[n] for n in numbers] if self.in_turn else [list(numbers)]:
            for n in group:
                yield from _copy(f"s{n}", f"a{n}", inputs[n], "same", threads)
            if self.writes_barriers:
                yield 'T.tvm_storage_sync("shared")'
            for n in group:
                yield from _copy(f"b{n}", f"s{n}", inputs[n], self.buffers[n].order, threads)


def _copy(to: str, source: str, tensor: Input, order: Order, threads: int) -> list[str]:
    """Thread `t` copies the flat elements t, t + threads, and so on."""
    headers, flat = [], "t"
    if tensor.size > threads:
        headers.append(f"for r in range({math.ceil(tensor.size / threads)}):")
        flat = f"(r * {threads} + t)"
    if tensor.size % threads:
        headers.append(f"if {flat} < {tensor.size}:")
    read = _ORDERS[order].source.format(i=flat, size=tensor.size)
    store = f"{to}[{_unflatten(flat, tensor.shape)}] = {source}[{_unflatten(read, tensor.shape)}]"
    return ["    " * depth + line for depth, line in enumerate([*headers, store])]


def _unflatten(flat: str, shape: tuple[int, ...]) -> str:
    indices = []
    for axis, extent in enumerate(shape):
        stride = math.prod(shape[axis + 1 :])
        indices.append(flat + f" // {stride}" * (stride > 1) + f" % {extent}" * (axis > 0))
    return ", ".join(indices)


def drop_buffers(case: Case[Staging]) -> Iterator[Case]:
    buffers, inputs = case.program.buffers, case.inputs
    for n in range(len(buffers)) if len(buffers) > 2 else ():
        yield case.edited(buffers=(buffers[n],)).but(inputs=(inputs[n],))
    for n in range(len(buffers)) if len(buffers) > 1 else ():
        yield case.edited(buffers=without(buffers, n)).but(inputs=without(inputs, n))


def shorten_buffers(case: Case) -> Iterator[Case]:
    for n, tensor in enumerate(case.inputs):
        flattened = [tensor.size] if len(tensor.shape) > 1 else []
        for size in [*range(1, min(tensor.size, _SIZES_TRIED + 1)), *flattened]:
            yield case.but(inputs=replaced(case.inputs, n, reshaped(tensor, (size,))))


def use_fewer_threads(case: Case[Staging]) -> Iterator[Case]:
    for threads in (1, 2, 8):
        if threads < (case.program.threads or 0):
            yield case.edited(threads=threads)
