"""Grows a graph node by node, evaluating as it goes, so that it holds only what has a meaning."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from generators import dtypes
from generators.arithmetic import Arithmetic, Undefined, Value, require
from generators.case import Case
from generators.dtypes import Array
from generators.inputs import Fill, Input, Mode
from generators.ops import OPS, Op
from generators.ops.draw import MAX_RANK, Choices, Draw, Range, Shape
from generators.ops.op import Attrs
from generators.programs.graph import Graph
from generators.programs.graph.nodes import Node

# Small extents, and those on either side of the warp, tile and block sizes.
EXTENTS = (
    *(1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 8, 9, 11, 12, 13, 15, 16, 16, 17, 24),
    *(31, 32, 32, 33, 48, 63, 64, 65, 97, 127, 128, 129, 255, 256, 257, 513, 1023, 1024, 1025),
)
# Past the most blocks that a grid's second and third axes can have.
LONG_EXTENTS = (65536, 65537, 70001)
RANKS = {0: 1, 1: 4, 2: 7, 3: 5, 4: 3, 5: 1}
# Tries at one node. With the few dozen choices of each, this keeps within Hypothesis's entropy.
_ATTEMPTS = 6


@dataclass(frozen=True)
class Style:
    """What all the nodes of a case have in common."""

    dtype: str
    mode: Literal["whole", "real", "special"]
    # The most elements in a new input of free shape.
    size: int
    scale: int
    # How often an extent is 0.
    zeros: float = 0
    # Whether the first input has one very long axis.
    long: bool = False


def draw_mode(choices: Choices) -> Literal["whole", "real", "special"]:
    return "special" if choices.chance(0.05) else "whole" if choices.chance(0.52) else "real"


class _Judged(Arithmetic):
    """Refuses a step that would leave little to compare."""

    def settle(self, ideal: Array, dtype: str, error: Callable[[], Array]) -> Array:
        require(np.isinf(error()).sum() <= 0.4 * ideal.size, "nothing can be said of the result")
        return super().settle(ideal, dtype, error)


class Builder(Draw):
    def __init__(self, choices: Choices, style: Style) -> None:
        super().__init__(choices.below)
        self.style = style
        self.dtype = style.dtype
        self.longest_loop = max(LONG_EXTENTS) if style.long and self.flag() else 520 * style.scale
        self.largest_result = max(4 * style.size, 10_000 * style.scale, 300_000 * style.long)
        self.inputs: list[Input] = []
        self.nodes: list[Node] = []
        self.values: dict[str, Value] = {}
        # Of the node being drawn: its operands so far, the value that it must start from, and
        # whether its inputs should be tame since an earlier try overflowed.
        self._operands: list[str] = []
        self._start: str | None = None
        self._tame = False

    def grow(self, ops: Sequence[Op], start: str | None = None) -> Node | None:
        """Adds one of these operators on `start`, or on new inputs, if a few tries find a way."""
        fitting = [op for op in ops if start is None or self.values[start].dtype in op.dtypes]
        for attempt in range(_ATTEMPTS if fitting else 0):
            # A first node keeps its operator for a while, so that fussy ones are not rarer.
            if start or attempt % 3 == 0:
                op = self.pick(fitting)
            if start:
                self.dtype = self.values[start].dtype
            else:
                usual = self.style.dtype in op.dtypes and attempt % 3 < 2
                self.dtype = self.style.dtype if usual else self.pick(op.dtypes)
            self._start, self._tame = start, attempt > 0 and not start
            if node := self.attempt(op, op.draw):
                return node
        return None

    def attempt(self, op: Op, draw: Callable[[Draw], Attrs | None]) -> Node | None:
        """Adds the node that `draw` asks for, or leaves no trace if it has no meaning."""
        self._operands, known = [], len(self.inputs)
        try:
            attrs = draw(self) or {}
            return self.add(op.name, self._operands, attrs)
        except Undefined:
            for tensor in self.inputs[known:]:
                del self.values[tensor.name]
            del self.inputs[known:]
            return None

    def add(self, op: str, operands: Sequence[str], attrs: Attrs) -> Node:
        """Raises `Undefined` if the node has no meaning, or is too much work."""
        arguments = [self.values[name] for name in operands]
        with np.errstate(all="ignore"):
            results = OPS[op].apply(arguments, attrs, _Judged())
        for array, _ in results:
            require(array.size <= self.largest_result and array.ndim <= MAX_RANK + 1, "too large")
            if self.style.mode != "special" and array.dtype.kind == "f" and not self.style.zeros:
                require(np.isfinite(array).sum() >= 0.75 * array.size, "little would be compared")
        first = len(self.values) - len(self.inputs)
        names = tuple(f"v{first + i}" for i in range(len(results)))
        self.values |= zip(names, results, strict=True)
        self.nodes.append(Node(op=op, operands=tuple(operands), results=names, attrs=attrs))
        return self.nodes[-1]

    def case(self) -> Case[Graph]:
        """Its outputs are the results that nothing uses, and now and then another."""
        used = {name for node in self.nodes for name in node.operands}
        results = [name for node in self.nodes for name in node.results]
        outputs = tuple(name for name in results if name not in used or self.chance(0.1))
        graph = Graph(nodes=tuple(self.nodes), outputs=outputs)
        return Case(program=graph, inputs=tuple(self.inputs))

    def new_input(
        self,
        shape: Sequence[int],
        dtype: str,
        within: Range | None = None,
        mode: Mode | None = None,
        constant: bool = False,
    ) -> str:
        size = math.prod(shape)
        require(size <= 16 * self.largest_result, "the input is too large")
        if (
            self.style.mode == "special"
            and not self._tame
            and (not within or dtypes.is_float(dtype))
        ):
            mode = "special"
        elif mode is None:
            # Narrow types have room for long sums only if most terms are zero.
            narrow = dtypes.numpy_dtype(dtype).itemsize <= 2 and dtype != "bool" and size > 200
            whole = self.style.mode == "whole" or not dtypes.is_float(dtype)
            sparse = not within and (self._tame or (narrow and self.flag()))
            mode = "real" if not whole else "sparse" if sparse else "whole"
        low, high = within or ((-2, 2) if self._tame or mode == "sparse" else (-4, 4))
        fill = Fill(mode=mode, seed=self.seed(), low=low, high=high)
        name = f"x{len(self.inputs)}"
        return self._keep(
            Input(name=name, shape=tuple(shape), dtype=dtype, data=fill, constant=constant)
        )

    def _keep(self, tensor: Input) -> str:
        self.inputs.append(tensor)
        self.values[tensor.name] = Value.of(tensor.array())
        return tensor.name

    def tensor(
        self,
        ranks: tuple[int, int] = (0, MAX_RANK),
        within: Range | None = None,
        *,
        most: int | None = None,
        suggest: Callable[[], Sequence[int]] | None = None,
        mode: Mode | None = None,
    ) -> Shape:
        name = self._start
        if name is None:
            shape = suggest() if suggest else self.shape(ranks, most)
            name = self.new_input(shape, self.dtype, within, mode, self.chance(0.02))
        array = self.values[name].array
        require(ranks[0] <= array.ndim <= ranks[1], "the rank does not fit")
        require(most is None or array.size <= most, "the operand is too large")
        self._operands.append(name)
        return tuple(array.shape)

    def operand(
        self,
        shape: Sequence[int],
        within: Range | None = None,
        *,
        dtype: str | None = None,
        mode: Mode | None = None,
    ) -> None:
        dtype = dtype or self.dtype
        earlier = [
            name
            for name, (array, its_dtype) in self.values.items()
            if (array.shape, its_dtype) == (tuple(shape), dtype)
            and (not within or ((array >= within[0]) & (array <= within[1])).all())
            # An operator on one value twice is worth a case, but not many.
            and (name not in self._operands or self.chance(0.2))
        ]
        if earlier and not mode and self.chance(0.6):
            self._operands.append(self.pick(earlier))
        else:
            constant = math.prod(shape) <= 4096 and self.chance(0.2)
            self._operands.append(self.new_input(shape, dtype, within, mode, constant))

    def given(self, array: np.ndarray) -> None:
        tensor = Input.of(f"x{len(self.inputs)}", array, constant=self.chance(0.3))
        self._operands.append(self._keep(tensor))

    def extent(self, most: int) -> int:
        if self.style.zeros and self.chance(self.style.zeros):
            return 0
        return self.pick([n for n in EXTENTS if n <= max(most, 1)])

    def shape(self, ranks: tuple[int, int], most: int | None) -> Shape:
        rank = self.weighted(
            {r: weight for r, weight in RANKS.items() if ranks[0] <= r <= ranks[1]}
        )
        if self.style.long and rank and most is None and not self.inputs:
            others = [self.between(1, 3), 1, 1, 1][: rank - 1]
            return tuple(self.shuffled([self.pick(LONG_EXTENTS), *others]))
        room, extents = min(self.style.size, most or self.style.size), []
        for left in range(rank, 0, -1):
            # The last extent is the better of two, or few tensors would come near their size.
            extents.append(
                max(self.extent(room // 2 ** (left - 1)) for _ in range(1 + (left == 1)))
            )
            room //= max(extents[-1], 1)
        if self.style.scale > 1 and extents and self.flag():
            extents[-1] *= self.between(1, max(room, 1))
        if (
            self.style.zeros
            and extents
            and 0 not in extents
            and not self.inputs
            and self.chance(0.85)
        ):
            extents[0] = 0
        return tuple(self.shuffled(extents))
