"""The `tir` family: random kernels, in which each thread writes only what is its own."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from generators.build import Build
from generators.case import Case
from generators.families.graph_case import family
from generators.families.index_expressions import Expressions, Term
from generators.families.options import draw_config
from generators.handling import ROUND_TRIPS, Handling
from generators.inputs import Fill, Input
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.module.drawn import DrawnKernel

# Passes that take any kernel without blocks, and that a pipeline may run at any time.
_PASSES = (
    *(
        f"s_tir.transform.{name}()"
        for name in (
            "HoistExpression",
            "HoistIfThenElse",
            "LoopPartition",
            "RenormalizeSplitPattern",
            "RewriteUnsafeSelect",
            "ConvertSSA",
        )
    ),
    *(
        f"tirx.transform.{name}()"
        for name in (
            "ForceNarrowIndexToInt32",
            "StmtSimplify",
            "RemoveNoOp",
            "UnrollLoop",
            "CommonSubexprElim",
            "SkipAssert",
        )
    ),
    *ROUND_TRIPS.values(),
)
# Elements of the input, and of each thread's row of the output.
_INPUT, _SLOTS = 64, 8
# No stored value is larger, so that one which is loaded again has bounds.
_STORED = 1000
_KERNEL = """\
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer(({input},), "{dtype}"), B: T.Buffer(({rows}, {slots}), "{dtype}")):
{body}
"""


class _Writer:
    def __init__(self, choices: Choices) -> None:
        self.choices, self.terms = choices, Expressions(choices)
        self.blocks, self.threads = choices.between(1, 3), choices.pick((1, 3, 4, 8, 32, 33, 64))
        self.dtype = choices.weighted(
            {"int32": 5, "float32": 2, "int64": 1, "int16": 1, "float16": 1}
        )
        self.row = f"bx * {self.threads} + tx"
        self.variables = [Term("bx", 0, self.blocks - 1), Term("tx", 0, self.threads - 1)]
        # What a load may read, by its extent.
        self.readable = {"A": _INPUT}
        self.lines: list[str] = []
        self.depth = self.count = 0
        # Passes that come first, and remove what was written for them.
        self.needed: list[str] = []
        self.terms.leaf = self._load

    def say(self, line: str) -> None:
        self.lines.append("    " * (2 + self.depth) + line)

    def name(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    @contextlib.contextmanager
    def inside(self, header: str, *variables: Term) -> Iterator[None]:
        self.say(header)
        outer = self.variables, self.readable
        self.variables, self.readable = [*outer[0], *variables * 2], dict(outer[1])
        self.depth += 1
        yield
        self.depth -= 1
        self.variables, self.readable = outer

    def term(self, most_depth: int = 3) -> Term:
        return self.terms.term(self.variables, self.choices.between(1, most_depth))

    def _load(self, variables: Sequence[Term]) -> Term | None:
        if not self.choices.chance(0.25):
            return None
        name, extent = self.choices.pick(list(self.readable.items()))
        index = self.terms.term(variables, self.choices.between(0, 2))
        load = f'T.Cast("int32", {name}[{{}}])'
        if self.choices.chance(0.25):
            guard = f"T.And(0 <= {index.text}, {index.text} < {extent})"
            return Term(f"T.if_then_else({guard}, {load.format(index.text)}, 0)", -_STORED, _STORED)
        return Term(load.format(self.terms.below(index, extent)), -_STORED, _STORED)

    def value(self) -> str:
        term = self.term()
        fits = term.low >= -_STORED and term.high <= _STORED
        return f'T.Cast("{self.dtype}", {term.text}{"" if fits else f" % {_STORED - 3}"})'

    def body(self, most: int = 2) -> None:
        """It ends with a store, so that what comes before is not dead."""
        for _ in range(self.choices.between(0, most) if self.depth < 3 else 0):
            self.choices.weighted(_STATEMENTS)(self)
        self.store()

    def store(self) -> None:
        slot = f"B[{self.row}, {self.terms.below(self.term(2), _SLOTS)}]"
        self.say(f"{slot} = {self.choices.pick((self.value(), f'T.max({slot}, {self.value()})'))}")

    def let(self) -> None:
        term, name = self.term(), self.name("t")
        self.say(f"{name}: T.let[T.int32] = {term.text}")
        self.variables = [*self.variables, *[term._replace(text=name)] * 2]

    def branch(self) -> None:
        condition = self.terms.condition(self.variables, self.choices.between(0, 2))
        with self.inside(f"if {self.choices.pick((condition, f'T.likely({condition})'))}:"):
            self.body(1)
        if self.choices.flag():
            with self.inside("else:"):
                self.body(1)

    def loop(self) -> None:
        name, start = self.name("i"), self.choices.pick((0, 0, 0, 1, -2))
        stop = start + self.choices.between(1, 5)
        varying = f"{start} + {self.terms.below(self.term(1), stop - start + 1)}"
        hint = self.choices.pick(
            ('"pragma_loop_partition_hint": 1', '"pragma_auto_unroll_max_step": 16')
        )
        ranges = (
            *(f"T.{kind}({start}, {stop})" for kind in ("serial", "serial", "unroll")),
            f"T.serial({start}, {varying})",
            f"T.serial({start}, {stop}, step=2)",
            f"T.serial({start}, {stop}, annotations={{{hint}}})",
        )
        with self.inside(
            f"for {name} in {self.choices.pick(ranges)}:", Term(name, start, stop - 1)
        ):
            self.body()

    def countdown(self) -> None:
        name = self.name("left")
        self.say(f'{name} = T.alloc_buffer((1,), "int32", scope="local")')
        self.say(f"{name}[0] = {self.terms.below(self.term(2), 4)}")
        with self.inside(f"while {name}[0] > 0:", Term(f"{name}[0]", 1, 3)):
            self.body(1)
            self.say(f"{name}[0] = {name}[0] - 1")

    def vector(self) -> None:
        name, width = self.name("v"), self.choices.pick((2, 4, 4))
        start = width * self.choices.below(_SLOTS // width)
        with self.inside(f"for {name} in T.vectorized({width}):", Term(name, 0, width - 1)):
            self.say(f"B[{self.row}, {start} + {name}] = {self.value()}")

    def local(self) -> None:
        name, index, extent = self.name("local"), self.name("i"), self.choices.pick((1, 2, 4, 5))
        self.say(f'{name} = T.alloc_buffer(({extent},), "{self.dtype}", scope="local")')
        with self.inside(f"for {index} in range({extent}):", Term(index, 0, extent - 1)):
            self.say(f"{name}[{index}] = {self.value()}")
        self.readable = self.readable | {name: extent}
        if self.choices.flag():
            self.say(f"{name}[{self.terms.below(self.term(2), extent)}] = {self.value()}")

    def assumption(self) -> None:
        term = self.term(2)
        self.say(f"T.assume({term.text} <= {term.high})")
        self.needed.append("tirx.transform.RemoveAssume()")

    def shared(self) -> None:
        """At the top, where every thread comes. ThreadSync must add each barrier that it lacks."""
        name, scope = self.name("shared"), self.choices.pick(("shared", "shared.dyn"))
        self.say(f'{name} = T.alloc_buffer(({self.threads},), "{self.dtype}", scope="{scope}")')
        turn, turns = self.name("i"), self.choices.pick((1, 2, 3))
        with self.inside(f"for {turn} in range({turns}):", Term(turn, 0, turns - 1)):
            own = self.choices.pick(
                ("tx", f"{self.threads - 1} - tx", f"(tx + {turn}) % {self.threads}")
            )
            self.say(f"{name}[{own}] = {self.value()}")
            if self.choices.chance(0.3):
                self.say(f'T.tvm_storage_sync("{scope}")')
            self.readable[name] = self.threads
            self.say(
                f"B[{self.row}, {turn}] = {name}[{self.terms.below(self.term(2), self.threads)}]"
            )
            self.body(1)

    def double_buffer(self) -> None:
        """Each turn fills a buffer of its own, so TVM may fill it a turn early."""
        name, turn, turns = self.name("staged"), self.name("i"), self.choices.between(2, 5)
        with self.inside(f"for {turn} in range({turns}):", Term(turn, 0, turns - 1)):
            self.say(f'{name} = T.alloc_buffer(({self.threads},), "{self.dtype}", scope="shared")')
            with self.inside(f'with T.attr({name}.data, "double_buffer_scope", 1):'):
                self.say(f"{name}[tx] = {self.value()}")
            index = self.terms.below(self.term(2), self.threads)
            self.say(f"B[{self.row}, {turn}] = {name}[{index}]")
        # As TVM's own test does. The pipeline has the pass too, after the buffers are flattened.
        self.needed += ["s_tir.transform.InjectDoubleBuffer()"] * self.choices.chance(0.8)


_STATEMENTS: dict[Callable[[_Writer], None], int] = {
    _Writer.store: 4,
    _Writer.let: 4,
    _Writer.branch: 6,
    _Writer.loop: 6,
    _Writer.countdown: 1,
    _Writer.vector: 2,
    _Writer.local: 3,
    _Writer.assumption: 1,
}


@family
def tir_cases(choices: Choices, plan: Plan) -> Case:
    choices = choices.forked()
    writer = _Writer(choices)
    writer.say(f'bx = T.launch_thread("blockIdx.x", {writer.blocks})')
    writer.say(f'tx = T.launch_thread("threadIdx.x", {writer.threads})')
    for _ in range(choices.pick((0, 0, 1, 1, 2))):
        writer.shared()
    if choices.chance(0.1):
        writer.double_buffer()
    writer.body(3)
    rows, dtype = writer.blocks * writer.threads, writer.dtype
    body = "\n".join(writer.lines)
    # It refuses a buffer of int64, on purpose.
    fitting = [each for each in _PASSES if not ("Narrow" in each and dtype == "int64")]
    passes = choices.shuffled(fitting)[: choices.pick((0, 0, 1, 2))]
    program = DrawnKernel(
        text=_KERNEL.format(input=_INPUT, rows=rows, slots=_SLOTS, dtype=dtype, body=body),
        how=Handling(passes=(*dict.fromkeys(writer.needed), *passes), layout=["tensor", "tensor"]),
    )
    inputs = tuple(
        Input(
            name=name,
            shape=shape,
            dtype=dtype,
            data=Fill(mode="whole", seed=choices.seed(), low=-40, high=40),
        )
        for name, shape in (("A", (_INPUT,)), ("B", (rows, _SLOTS)))
    )
    config = draw_config(choices, "tir") if choices.chance(0.4) else {}
    return Case(program=program, inputs=inputs, build=Build(config=config))
