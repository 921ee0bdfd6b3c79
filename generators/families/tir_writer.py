"""Writes the statements of a `tir` kernel, in which each thread writes only what is its own."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

from generators import dtypes
from generators.families.index_expressions import Expressions, Term
from generators.ops.draw import Choices

# Elements of the input, and of each thread's row of the output.
INPUT, SLOTS = 64, 8
# No stored value is larger, so that one which is loaded again has bounds.
_STORED = 1000
_WARP = 32
_FUNCTION = """\
    @T.prim_func(private=True, s_tir=True)
    def {name}(p: T.int32, q: T.int32) -> T.int32:
        return {result}

"""
_EDGY = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")


class KernelWriter:
    def __init__(self, choices: Choices) -> None:
        self.choices, self.terms = choices, Expressions(choices)
        self.blocks, self.threads = choices.between(1, 3), choices.pick((1, 3, 4, 8, 32, 33, 64))
        self.dtype = choices.weighted(
            {"int32": 5, "float32": 2, "int64": 1, "int16": 1, "float16": 1}
        )
        self.row = f"bx * {self.threads} + tx"
        self.variables: list[Term] = []
        # What a load may read, by its extent.
        self.readable = {"A": INPUT}
        self.scopes: dict[str, str] = {}
        self.lines: list[str] = []
        self.functions: list[str] = []
        self.depth = self.count = self.deepest = 0
        # The statements that may leave the innermost loop, and the kernel.
        self.jumps: tuple[str, ...] = ()
        self.exits: tuple[str, ...] = ()
        # Passes that come first, and remove what was written for them.
        self.needed: list[str] = []
        self.terms.leaf = self._load

    def say(self, line: str) -> None:
        self.lines.append("    " * (2 + self.depth) + line)

    def name(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    @contextlib.contextmanager
    def inside(self, header: str, *variables: Term, jumps: tuple[str, ...] = ()) -> Iterator[None]:
        self.say(header)
        outer = self.variables, self.readable, self.jumps
        self.jumps = self.jumps if header.startswith(("if", "else")) else jumps
        self.variables, self.readable = [*outer[0], *variables * 2], dict(outer[1])
        self.depth += 1
        yield
        self.depth -= 1
        self.variables, self.readable, self.jumps = outer

    def term(self, most_depth: int = 3) -> Term:
        return self.terms.term(self.variables, self.choices.between(1, most_depth))

    def _load(self, variables: Sequence[Term]) -> Term | None:
        if self.choices.chance(0.02):
            return self._near_an_edge(variables)
        if not self.choices.chance(0.25):
            return None
        name, extent = self.choices.pick(list(self.readable.items()))
        index = self.terms.term(variables, self.choices.between(0, 2))
        load = f'T.Cast("int32", {name}[{{}}])'
        if self.choices.chance(0.25):
            guard = f"T.And(0 <= {index.text}, {index.text} < {extent})"
            return Term(f"T.if_then_else({guard}, {load.format(index.text)}, 0)", -_STORED, _STORED)
        return Term(load.format(self.terms.below(index, extent)), -_STORED, _STORED)

    def _near_an_edge(self, variables: Sequence[Term]) -> Term:
        """It is worked out a few steps inside the range of another integer type."""
        dtype, is_low = self.choices.pick(_EDGY), self.choices.flag()
        edge = f'T.{"min" if is_low else "max"}_value("{dtype}")'
        steps = f'T.Cast("{dtype}", {self.terms.below(self.choices.pick(variables), 8)})'
        near = f"({edge} {'+' if is_low else '-'} {steps})"
        forms = (
            f'T.Cast("int32", {near} % T.{dtype}(7))',
            f'T.Cast("int32", {near} & T.{dtype}(7))',
            f"T.Select({near} {self.choices.pick(('==', '<', '>='))} {edge}, 1, 2)",
        )
        return Term(self.choices.pick(forms), 0, 7)

    def _edge(self) -> str:
        edges: list[float] = [*dtypes.limits(self.dtype)]
        if dtypes.is_float(self.dtype):
            edges += [dtypes.smallest_normal(self.dtype), -0.0, math.inf, -math.inf]
        edge = self.choices.pick(edges)
        return f"T.{self.dtype}({edge if math.isfinite(edge) else repr(str(edge))})"

    def literal(self) -> None:
        """Nothing loads the output but to take its maximum, so it may hold any value."""
        condition = self.terms.condition(self.variables, 0)
        chosen = f"T.Select({condition}, {self._edge()}, {self.value()})"
        slot = f"B[{self.row}, {self.terms.below(self.term(1), SLOTS)}]"
        self.say(f"{slot} = {self.choices.pick((chosen, self._edge()))}")

    def view(self) -> None:
        """Another buffer over a part of one, by an offset or through a pointer."""
        source, extent = self.choices.pick(list(self.readable.items()))
        name, size = self.name("view"), self.choices.between(1, extent)
        scope = self.scopes.get(source, "global")
        start = self.choices.pick(
            (str(extent - size), self.terms.below(self.term(1), extent - size + 1))
        )
        bytes_ = f"({start}) * {dtypes.numpy_dtype(self.dtype).itemsize}"
        pointers = (
            f"T.address_of({source}[{start}])",
            f'T.ptr_byte_offset(T.address_of({source}[0]), {bytes_}, "{self.dtype}")',
        )
        # A buffer's `data` leaves out its own offset.
        if source.startswith("view") or (scope == "global" and self.choices.chance(0.3)):
            place = f"data={self.choices.pick(pointers)}"
        else:
            place = f"data={source}.data, elem_offset={start}"
        self.say(f'{name} = T.decl_buffer(({size},), "{self.dtype}", {place}, scope="{scope}")')
        self.readable, self.scopes[name] = self.readable | {name: size}, scope
        if scope == "local":
            self.say(f"{name}[{self.terms.below(self.term(1), size)}] = {self.value()}")
        self.say(f"B[{self.row}, 0] = {name}[{self.terms.below(self.term(1), size)}]")

    def alias(self) -> None:
        """The thread's own row of the output, under a second name."""
        name, place = self.name("row"), f"data=B.data, elem_offset=({self.row}) * {SLOTS}"
        self.say(f'{name} = T.decl_buffer(({SLOTS},), "{self.dtype}", {place})')
        first, second = (self.terms.below(self.term(1), SLOTS) for _ in range(2))
        self.say(f"{name}[{first}] = T.max(B[{self.row}, {second}], {self.value()})")

    def value(self) -> str:
        term = self.term()
        fits = term.low >= -_STORED and term.high <= _STORED
        return f'T.Cast("{self.dtype}", {term.text}{"" if fits else f" % {_STORED - 3}"})'

    def body(self, most: int = 2) -> None:
        """It ends with a store, so that what comes before is not dead."""
        for _ in range(self.choices.between(0, most) if self.depth < self.deepest else 0):
            self.choices.weighted(_STATEMENTS)(self)
        self.store()

    def store(self) -> None:
        slot = f"B[{self.row}, {self.terms.below(self.term(2), SLOTS)}]"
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
        header = f"for {name} in {self.choices.pick(ranges)}:"
        # TVM refuses a jump in any other loop.
        jumps = ("break", "continue") * ("serial" in header and "annotations" not in header)
        with self.inside(header, Term(name, start, stop - 1), jumps=jumps):
            self.body()

    def jump(self) -> None:
        if ways := self.jumps * 3 + self.exits:
            with self.inside(f"if {self.terms.condition(self.variables, self.choices.below(2))}:"):
                if self.choices.flag():
                    self.store()
                self.say(self.choices.pick(ways))

    def call(self) -> None:
        """Of a private function, which stays a function of the device unless a pass inlines it."""
        function, name, given = self.name("function"), self.name("t"), [self.term(1), self.term(1)]
        terms = Expressions(self.choices)
        result = terms.term([given[0]._replace(text="p"), given[1]._replace(text="q")], 2)
        self.functions.append(_FUNCTION.format(name=function, result=result.text))
        self.say(f"{name}: T.let[T.int32] = Module.{function}({given[0].text}, {given[1].text})")
        self.variables = [*self.variables, *[result._replace(text=name)] * 2]

    def shuffle(self) -> None:
        """At the top, where every thread of a warp comes."""
        term, name, width = self.term(2), self.name("t"), self.choices.pick((_WARP, _WARP, 8))
        kind = self.choices.pick(("", "_up", "_down", "_xor"))
        lane = self.choices.below(width) if kind else self.terms.below(self.term(1), width)
        arguments = f"T.tvm_warp_activemask(), {term.text}, {lane}, {width}, {_WARP}"
        self.say(f"{name}: T.let[T.int32] = T.tvm_warp_shuffle{kind}({arguments})")
        self.variables = [*self.variables, *[term._replace(text=name)] * 2]

    def table(self) -> None:
        """A buffer of two axes, whose rows may be padded."""
        name, row, column = self.name("table"), self.name("i"), self.name("i")
        height, width = self.choices.between(1, 3), self.choices.between(1, 4)
        strides = f", strides=({width + self.choices.below(3)}, 1)" * self.choices.flag()
        shape = f'({height}, {width}), "{self.dtype}"'
        self.say(f'{name} = T.alloc_buffer({shape}, scope="local"{strides})')
        loops = Term(row, 0, height - 1), Term(column, 0, width - 1)
        with self.inside(f"for {row}, {column} in T.grid({height}, {width}):", *loops):
            self.say(f"{name}[{row}, {column}] = {self.value()}")
        place = ", ".join(self.terms.below(self.term(1), n) for n in (height, width))
        self.say(f"B[{self.row}, {self.choices.below(SLOTS)}] = {name}[{place}]")

    def kernel(self, writes: str = "") -> None:
        """One launch. It may give each thread's element of a buffer a value."""
        blocks, threads = Term("bx", 0, self.blocks - 1), Term("tx", 0, self.threads - 1)
        with self.inside(f'with T.launch_thread("blockIdx.x", {self.blocks}) as bx:'):
            rows = self.choices.pick([n for n in (1, 1, 1, 1, 2, 3, 4) if self.threads % n == 0])
            outer = self.choices.pick(("threadIdx.y", "threadIdx.y", "vthread")) * (rows > 1)
            if outer:
                self.say(f'y = T.launch_thread("{outer}", {rows})')
                self.say(f'x = T.launch_thread("threadIdx.x", {self.threads // rows})')
                self.say(f"tx: T.let[T.int32] = y * {self.threads // rows} + x")
            else:
                self.say(f'tx = T.launch_thread("threadIdx.x", {self.threads})')
            self.variables, self.deepest = [*self.variables, blocks, threads], self.depth + 3
            if writes:
                self.say(f"{writes}[{self.row}] = {self.value()}")
            together = [self.shared] * self.choices.pick((0, 0, 1, 1, 2))
            together += [self.double_buffer] * self.choices.chance(0.1)
            together += [self.shuffle] * (self.threads % _WARP == 0 and self.choices.chance(0.3))
            # Virtual threads take turns, so they cannot wait for each other.
            for statement in together * (outer != "vthread"):
                statement()
            self.exits = ("T.thread_return()",) * (not together and outer != "vthread")
            self.body(3)
            self.exits = ()

    def countdown(self) -> None:
        name = self.name("left")
        self.say(f'{name} = T.alloc_buffer((1,), "int32", scope="local")')
        self.say(f"{name}[0] = {self.terms.below(self.term(2), 4)}")
        with self.inside(f"while {name}[0] > 0:", Term(f"{name}[0]", 1, 3), jumps=("break",)):
            self.body(1)
            self.say(f"{name}[0] = {name}[0] - 1")

    def vector(self) -> None:
        name, width = self.name("v"), self.choices.pick((2, 4, 4))
        start = width * self.choices.below(SLOTS // width)
        with self.inside(f"for {name} in T.vectorized({width}):", Term(name, 0, width - 1)):
            self.say(f"B[{self.row}, {start} + {name}] = {self.value()}")

    def local(self) -> None:
        name, index, extent = self.name("local"), self.name("i"), self.choices.pick((1, 2, 4, 5))
        self.say(f'{name} = T.alloc_buffer(({extent},), "{self.dtype}", scope="local")')
        with self.inside(f"for {index} in range({extent}):", Term(index, 0, extent - 1)):
            self.say(f"{name}[{index}] = {self.value()}")
        self.readable, self.scopes[name] = self.readable | {name: extent}, "local"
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
            self.readable[name], self.scopes[name] = self.threads, scope
            self._read(name, turn)
            if self.choices.chance(0.4):
                self._overwrite_a_part(name, own)
                self._read(name, f"{turn} + 3")
            self.body(1)

    def _read(self, name: str, slot: str) -> None:
        index = self.terms.below(self.term(2), self.threads)
        self.say(f"B[{self.row}, {slot}] = {name}[{index}]")

    def _overwrite_a_part(self, name: str, own: str) -> None:
        """With what no other thread is writing at the time."""
        readable, self.readable = self.readable, {"A": INPUT}
        with self.inside(f"if {self.terms.condition(self.variables, 1)}:"):
            self.say(f"{name}[{own}] = {self.value()}")
        self.readable = readable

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


_STATEMENTS: dict[Callable[[KernelWriter], None], int] = {
    KernelWriter.store: 4,
    KernelWriter.let: 4,
    KernelWriter.branch: 6,
    KernelWriter.loop: 6,
    KernelWriter.countdown: 1,
    KernelWriter.vector: 2,
    KernelWriter.local: 3,
    KernelWriter.assumption: 1,
    KernelWriter.literal: 2,
    KernelWriter.view: 3,
    KernelWriter.alias: 1,
    KernelWriter.jump: 4,
    KernelWriter.call: 1,
    KernelWriter.table: 1,
}
