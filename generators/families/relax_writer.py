"""Writes a Relax module as a chain of segments, each from one matrix to another."""

import textwrap
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from generators.case import Case
from generators.handling import Handling
from generators.inputs import Fill, Input
from generators.ops.draw import Choices, Range
from generators.programs.module.drawn import DrawnRelax

Extent = int | str


class Matrix(NamedTuple):
    """Its rows are the module's, which may be a symbol."""

    name: str
    columns: int

    def __str__(self) -> str:
        return self.name


def tensor_type(*shape: Extent, dtype: str = "float32") -> str:
    return f'R.Tensor({shape!r}, "{dtype}")'


class RelaxWriter:
    def __init__(self, choices: Choices, *, symbolic: bool) -> None:
        self._use(choices)
        # Apart from the other choices, so that a twin has values of its own.
        self.seed = choices.forked().seed
        self.row_count = choices.pick((1, 2, 3, 4, 5, 8, 33))
        self.rows: Extent = "n" if symbolic else self.row_count
        self.inputs: list[Input] = []
        self.lines: list[str] = []
        self.functions: list[str] = []
        # Outputs besides the matrices.
        self.kept: list[str] = []
        self.is_pure, self._count = True, 0
        # Some models have all of their weights compiled in.
        self._constant_share = choices.pick((0.1, 0.1, 0.3, 1.0))
        self.values = [self.matrix(self.width())]

    def _use(self, choices: Choices) -> None:
        self.choices, self.pick, self.flag = choices, choices.pick, choices.flag

    def add(self, segment: "Segment", x: Matrix, *, twins: float) -> None:
        """At times as twin layers: the same steps on one input, with other weights."""
        if not self.choices.chance(twins):
            segment(self, x)
            return
        usual, seed, made = self.choices, self.seed(), []
        for _ in range(2):
            self._use(Choices(Random(seed).randrange))
            made.append(segment(self, x))
        self._use(usual)
        self.kept.append(made[0].name)

    def extent(self, value: Extent) -> str:
        """At times as an expression that folds to it."""
        if self.rows != "n" or self.choices.chance(0.7):
            return str(value)
        forms = ("n - n + {}", "({} + n) - n", "T.max(T.min(n, 0), {})", "({} * 2 + n % 1) // 2")
        return self.pick(forms).format(value)

    def width(self) -> int:
        return self.pick((1, 2, 3, 4, 4, 6, 8))

    def name(self, prefix: str = "v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def input(self, *shape: Extent, dtype: str = "float32", within: Range = (-1, 1)) -> str:
        extents = tuple(self.row_count if isinstance(n, str) else n for n in shape)
        symbols = tuple(n if isinstance(n, str) else None for n in shape)
        fill = Fill(mode="whole", seed=self.seed(), low=within[0], high=within[1])
        name = f"x{len(self.inputs)}"
        self.inputs.append(
            Input(name=name, shape=extents, dtype=dtype, data=fill, symbols=symbols * any(symbols))
        )
        return name

    def matrix(self, columns: int) -> Matrix:
        return Matrix(self.input(self.rows, columns, within=(-3, 3)), columns)

    def constant(self, *shape: int, within: tuple[int, int] = (-2, 2)) -> str:
        fill = Fill(mode="whole", seed=self.seed(), low=within[0], high=within[1])
        values = Input(name="", shape=shape, dtype="float32", data=fill).array().tolist()
        return f'R.const({values}, "float32")'

    def weight(self, *shape: int) -> str:
        return (
            self.constant(*shape, within=(-1, 1))
            if self.choices.chance(self._constant_share)
            else self.input(*shape)
        )

    def like(self, x: Matrix) -> Matrix:
        """An earlier value of its shape, or a new input."""
        earlier = [each for each in self.values if each.columns == x.columns]
        return (
            self.pick(earlier) if earlier and self.choices.chance(0.7) else self.matrix(x.columns)
        )

    def type_of(self, x: Matrix) -> str:
        return tensor_type(self.rows, x.columns)

    def let(self, expression: str) -> str:
        self.lines.append(f"{(name := self.name())} = {expression}")
        return name

    def result(self, expression: str, columns: int) -> Matrix:
        self.values.append(Matrix(self.let(expression), columns))
        return self.values[-1]

    def block(self, header: str, write: Callable[[], object]) -> None:
        """What is bound inside it is not seen after it."""
        lines, values = self.lines, self.values
        self.lines, self.values = [], list(values)
        write()
        self.lines, self.values = [*lines, header, *(f"    {line}" for line in self.lines)], values

    def elementwise(self, x: object, y: object) -> str:
        forms = (
            "R.add({}, {})",
            "R.subtract({1}, {0})",
            "R.maximum({}, {})",
            "R.nn.relu({})",
            "R.negative({})",
            "R.abs({})",
        )
        return self.pick(forms).format(x, y)

    def function(self, parameters: dict[str, str], body: Sequence[str], returns: str = "") -> str:
        """A private function of the module. Its body may call it as SELF."""
        name = self.name("f")
        signature = ", ".join(f"{each}: {kind}" for each, kind in parameters.items())
        lines = [
            f"def {name}({signature}){returns and ' -> '}{returns}:",
            *(f"    {line}" for line in body),
        ]
        self.functions.append(
            "\n".join(["@R.function(private=True)", *lines]).replace("SELF", f"Module.{name}")
        )
        return f"Module.{name}"

    def case(self, passes: Sequence[str], attributes: str = "", *, reruns: bool = True) -> Case:
        for _ in range(self.pick((0, 0, 0, 1, 2))):  # Parameters that nothing reads.
            self.input(*self.pick(((self.rows,), (3,), (), (self.rows, 2))))
        also = [each for each in self.values[:-1] if self.choices.chance(0.15)]
        returned = ", ".join(map(str, [self.values[-1], *also, *self.kept]))
        parameters = ", ".join(
            f"{each.name}: {tensor_type(*each.declared_shape, dtype=each.dtype)}"
            for each in self.inputs
        )
        symbols = ["n = T.int64()"] * (self.rows == "n")
        body = [*filter(None, [attributes]), *symbols, *self.lines, f"return {returned}"]
        decorator = "@R.function" if self.is_pure else "@R.function(pure=False)"
        main = "\n".join([decorator, f"def main({parameters}):", *(f"    {line}" for line in body)])
        members = textwrap.indent("\n\n".join([*self.functions, main]), "    ")
        how = Handling(passes=tuple(passes), layout=["tensor"] * len(self.inputs))
        program = DrawnRelax(text=f"@I.ir_module\nclass Module:\n{members}\n", how=how)
        sizes = self.choices.shuffled((1, 2, 7, 40))[:2] if self.rows == "n" and reruns else []
        # One machine makes every call, so a second at the same size tests what the first has left.
        later = tuple({"n": size} for size in sizes) or ({},)
        return Case(program=program, inputs=tuple(self.inputs), reruns=later)


Segment = Callable[[RelaxWriter, Matrix], Matrix]


def plain(w: RelaxWriter, x: Matrix) -> Matrix:
    """Ordinary work, for a pattern to sit in."""
    columns = w.width()
    forms: tuple[Callable[[], tuple[str, int]], ...] = (
        *[lambda: (w.elementwise(x, w.like(x)), x.columns)] * 3,
        lambda: (f"R.add({x}, {w.weight(x.columns)})", x.columns),
        lambda: (f"R.matmul({x}, {w.weight(x.columns, columns)})", columns),
        lambda: (f"R.concat([{x}, {w.like(x)}], axis=1)", 2 * x.columns),
        lambda: (f"R.flip({x}, axis=1)", x.columns),
        lambda: (f"R.subtract({x}, R.max({x}, axis=[1], keepdims=True))", x.columns),
    )
    return w.result(*w.pick(forms)())
