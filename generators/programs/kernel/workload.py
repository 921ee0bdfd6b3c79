"""What a scheduled kernel computes: an einsum, with a stage before it and one after."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from generators.arithmetic import Arithmetic, Undefined, Value, require
from generators.dtypes import Array, ArrayModule
from generators.frozen import Frozen
from generators.inputs import Input
from generators.programs.kernel import numerics

# The reference holds every term of every sum at once.
MAX_TERMS = 2**24
# The axis that runs across a stencil's window.
WINDOW = "w"

Subscripts = Annotated[str, Field(pattern=r"^[i-nw]{0,6}$")]
Unary = Literal["negative", "relu", "twice"]
Binary = Literal["multiply", "add", "maximum"]
Reducer = Literal["sum", "max", "min"]
Shapes = Sequence[tuple[int, ...]]


class _Row(NamedTuple):
    text: str
    meaning: Callable[..., Array]


# None of these rounds.
_UNARY: dict[Unary, _Row] = {
    "negative": _Row("-{x}", lambda xp, x: -x),
    "relu": _Row("tirx.max({x}, zero)", lambda xp, x: xp.maximum(x, 0)),
    "twice": _Row("{x} + {x}", lambda xp, x: x + x),
}
_BINARY: dict[Binary, _Row] = {
    "multiply": _Row("{} * {}", lambda xp, x, y: x * y),
    "add": _Row("{} + {}", lambda xp, x, y: x + y),
    "maximum": _Row("tirx.max({}, {})", lambda xp, x, y: xp.maximum(x, y)),
}


class Workload(Frozen):
    """Operands are combined element by element, and axes that the output lacks are reduced."""

    operands: tuple[Subscripts, ...] = Field(min_length=1, max_length=2)
    output: Subscripts
    combine: Binary = "multiply"
    reducer: Reducer = "sum"
    # Applied to the first operand, in a stage of its own.
    producer: Unary | None = None
    # The first operand's last axis is padded with zeros and read this far to either side.
    radius: int = Field(default=0, ge=0, le=8)
    epilogue: Unary | None = None

    @property
    def reduced(self) -> str:
        axes = "".join(self.operands) + WINDOW * bool(self.radius)
        return "".join(sorted(set(axes) - set(self.output)))

    @property
    def producers(self) -> tuple[str, ...]:
        """The names of the stages before `main`."""
        return ("producer",) * bool(self.producer) + ("padded",) * bool(self.radius)

    def extents(self, shapes: Shapes) -> dict[str, int]:
        """The extent of each axis, the output's first. Raises `Undefined`."""
        if [len(shape) for shape in shapes] != [len(axes) for axes in self.operands]:
            raise Undefined("the inputs do not fit the subscripts")
        if any(len(set(axes)) != len(axes) for axes in (*self.operands, self.output)):
            raise Undefined("an axis is repeated")
        if self.radius and (not self.operands[0] or WINDOW in self.operands[0] + self.output):
            raise Undefined("a stencil needs an axis to slide along")
        found = {WINDOW: 2 * self.radius + 1} if self.radius else {}
        for axes, shape in zip(self.operands, shapes, strict=True):
            for axis, extent in zip(axes, shape, strict=True):
                require(found.setdefault(axis, extent) == extent, f"axis {axis} has two extents")
        if not set(self.output) <= set(found) or math.prod(found.values()) > MAX_TERMS:
            raise Undefined("an output axis has no extent, or the work is too large")
        return {axis: found[axis] for axis in self.output + self.reduced}

    def evaluate(self, values: list[Value], arithmetic: Arithmetic) -> Value:
        xp = arithmetic.xp
        order = "".join(self.extents([value.array.shape for value in values]))
        dtype = numerics.common_dtype(values, xp)
        arrays = [numerics.checked(value.array.astype("float64"), dtype, xp) for value in values]
        subscripts = list(self.operands)
        whole = all(numerics.is_whole(array, xp) for array in arrays)
        if self.producer:
            arrays[0] = numerics.checked(_UNARY[self.producer].meaning(xp, arrays[0]), dtype, xp)
        if self.radius:
            arrays[0] = _windows(xp, arrays[0], self.radius)
            subscripts[0] += WINDOW
        aligned = [_align(xp, *pair, order) for pair in zip(arrays, subscripts, strict=True)]
        terms = _BINARY[self.combine].meaning(xp, *aligned) if aligned[1:] else aligned[0]
        terms = numerics.checked(xp.asarray(terms), dtype, xp)
        axes = tuple(range(len(self.output), len(order)))
        if axes and self.reducer == "sum":
            result = numerics.total(terms, axes, dtype, arithmetic, whole)
        else:
            result = numerics.total(terms, (), dtype, arithmetic, whole) if aligned[1:] else terms
            result = getattr(xp, self.reducer)(result, axis=axes) if axes else result
        if self.epilogue:
            result = numerics.checked(_UNARY[self.epilogue].meaning(xp, result), dtype, xp)
        return numerics.finished(result, dtype, xp)

    def lines(self, inputs: Sequence[Input]) -> Iterator[str]:
        """Python that defines the unscheduled PrimFunc `func`."""
        extents = self.extents([tensor.shape for tensor in inputs])
        names = [f"a{n}" for n in range(len(inputs))]
        for name, tensor in zip(names, inputs, strict=True):
            yield f'{name} = te.placeholder({tensor.shape}, "{tensor.dtype}", "{name}")'
        if self.radius or "relu" in (self.producer, self.epilogue):
            yield f'zero = tirx.const(0, "{inputs[0].dtype}")'
        first, axes, shape = "a0", list(self.operands[0]), inputs[0].shape
        if self.producer:
            body = _UNARY[self.producer].text.format(x=_at(first, axes))
            yield _stage(first := "producer", shape, axes, body)
        if self.radius:
            *outer, last = axes
            inside = f"tirx.all({self.radius} <= {last}, {last} < {shape[-1] + self.radius})"
            read = _at(first, [*outer, f"{last} - {self.radius}"])
            wider = (*shape[:-1], shape[-1] + 2 * self.radius)
            body = f"tirx.if_then_else({inside}, {read}, zero)"
            yield _stage(first := "padded", wider, axes, body)
            axes = [*outer, f"{last} + {WINDOW}"]
        body = _at(first, axes)
        if self.operands[1:]:
            body = _BINARY[self.combine].text.format(body, _at("a1", self.operands[1]))
        for axis in self.reduced:
            yield f'{axis} = te.reduce_axis((0, {extents[axis]}), "{axis}")'
        if self.reduced:
            body = f"te.{self.reducer}({body}, axis=[{', '.join(self.reduced)}])"
        shape = tuple(extents[axis] for axis in self.output)
        yield _stage(result := "main", shape, self.output, body)
        if self.epilogue:
            body = _UNARY[self.epilogue].text.format(x=_at(result, self.output))
            yield _stage(result := "epilogue", shape, self.output, body)
        yield f"func = te.create_prim_func([{', '.join(names)}, {result}])"

    def describe(self, inputs: Sequence[Input]) -> str:
        words = [
            self.producer,
            self.radius and "stencil",
            self.operands[1:] and self.combine,
            self.reduced and self.reducer,
            self.epilogue,
        ]
        name = "-".join(word for word in words if isinstance(word, str) and word) or "copy"
        return f"{name} {','.join(self.operands)}->{self.output}({', '.join(map(str, inputs))})"


def _at(tensor: str, indices: Sequence[str]) -> str:
    return f"{tensor}[{', '.join(indices) or '()'}]"


def _stage(name: str, shape: tuple[int, ...], axes: Sequence[str], body: str) -> str:
    header = f"lambda {', '.join(axes)}".strip()
    return f'{name} = te.compute({shape}, {header}: {body}, "{name}")'


def _windows(xp: ArrayModule, array: Array, radius: int) -> Array:
    padded = xp.pad(array, [(0, 0)] * (array.ndim - 1) + [(radius, radius)])
    return xp.stack([padded[..., w : w + array.shape[-1]] for w in range(2 * radius + 1)], -1)


def _align(xp: ArrayModule, array: Array, axes: str, order: str) -> Array:
    """`array` with one axis for each of `order`, of extent 1 where it has none."""
    array = xp.asarray(array)
    shape = [array.shape[axes.index(axis)] if axis in axes else 1 for axis in order]
    return array.transpose([axes.index(axis) for axis in order if axis in axes]).reshape(shape)
