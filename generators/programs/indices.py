"""Questions to TVM's analyser about integer expressions, checked at every point of their range."""

import ast
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from generators import syntax
from generators.arithmetic import Undefined, require
from generators.build import Build
from generators.case import Calling, Case, Shrinkers
from generators.handling import Handling
from generators.inputs import Input
from generators.programs.computed import Computed
from generators.shrinkers import text

# Each gives the value of `expression`, as near as TVM's answer allows it to be.
ANALYSES = {
    "rewrite_simplify": "return value(analyzer.rewrite_simplify(expression))",
    "canonical_simplify": "return value(analyzer.canonical_simplify(expression))",
    "simplify": "return value(analyzer.simplify(expression))",
    "const_int_bound": """\
bound = analyzer.const_int_bound(expression)
return np.clip(value(expression), bound.min_value, bound.max_value)""",
    "modular_set": """\
found, exact = analyzer.modular_set(expression), value(expression)
return exact - (exact - found.base) % found.coeff if found.coeff else 0 * exact + found.base""",
    "int_set": """\
sets = {v: sym.IntervalSet(r.min, r.min + r.extent - 1) for v, r in ranges.items()}
found = analyzer.int_set(expression, sets)
return np.clip(value(expression), value(found.min_value), value(found.max_value))""",
    "iter_map_simplify": "return value(sym.iter_map_simplify([expression], ranges)[0])",
}
_SOURCE = '''\
sym = getattr(tvm, "sym", None) or tvm.arith  # Its name before TVM 0.27.

STOPS = {ranges}
{names}, = variables = [tirx.Var(name, {dtype!r}) for name in STOPS]
ranges = {{
    v: tvm.ir.Range(*(tirx.const(n, {dtype!r}) for n in STOPS[v.name])) for v in variables
}}
grids = np.meshgrid(*(np.arange(*each) for each in STOPS.values()), indexing="ij")
points = {{"pos_inf": 2**63 - 1, "neg_inf": -(2**63), **dict(zip(STOPS, grids))}}
OPERATIONS = dict(
    Add=np.add, Sub=np.subtract, Mul=np.multiply, FloorDiv=np.floor_divide, FloorMod=np.mod,
    Div=lambda a, b: (a - np.fmod(a, b)) // b, Mod=np.fmod, Min=np.minimum, Max=np.maximum,
    EQ=np.equal, NE=np.not_equal, LT=np.less, LE=np.less_equal, GT=np.greater,
    GE=np.greater_equal, And=np.logical_and, Or=np.logical_or, BitwiseAnd=np.bitwise_and,
    BitwiseOr=np.bitwise_or, BitwiseXor=np.bitwise_xor, RShift=np.right_shift,
    LShift=np.left_shift,
)
# Before TVM 0.27, the operations on bits are calls too.
CALLS = dict(
    if_then_else=np.where, bitwise_and=np.bitwise_and, shift_right=np.right_shift,
    shift_left=np.left_shift, bitwise_or=np.bitwise_or, bitwise_xor=np.bitwise_xor,
    bitwise_not=np.invert,
)


def value(node):
    """At every point, in int64."""
    kind = type(node).__name__
    if kind in OPERATIONS:
        return OPERATIONS[kind](value(node.a), value(node.b))
    if kind == "Select":
        return np.where(*map(value, (node.condition, node.true_value, node.false_value)))
    if kind == "Call":
        return CALLS[node.op.name.rpartition(".")[2]](*map(value, node.args))
    if kind == "Not":
        return np.logical_not(value(node.a))
    if kind == "BitwiseNot":
        return np.invert(value(node.a))
    if kind == "Cast":
        return value(node.value)
    return 0 * grids[0] + (points[node.name] if kind == "Var" else int(node.value))


{analyses}

def run(arrays, results):
    analyzer, assumed = sym.Analyzer(), {assuming}
    for variable, extent in ranges.items():
        analyzer.bind(variable, extent)
    expressions = [
{expressions}    ]
    with analyzer.constraint_scope(assumed), np.errstate(all="ignore"):
        answers = [ask(analyzer, each) for each in expressions for ask in [{asked}]]
    return [np.where(value(assumed), each, 0) for each in answers]
'''


class IndexQuestions(Computed):
    type: Literal["indices"] = "indices"
    dtype: str
    # Each variable's first value, and the one after its last.
    ranges: dict[str, tuple[int, int]]
    expressions: tuple[str, ...]
    analyses: tuple[str, ...]
    # A condition that the analyser is told of.
    assuming: str = ""
    is_code = may_be_invalid = True

    @property
    def calling(self) -> Calling:
        return "analysis"

    @property
    def handling(self) -> Handling:
        return Handling(importer="Analyzer")

    def part_of_origin(self) -> str:
        return ", ".join(self.analyses)

    def traits(self) -> set[str]:
        return {*self.analyses, *self.operators()}

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        functions = (
            f"def {name}(analyzer, expression):\n{textwrap.indent(ANALYSES[name], '    ')}\n"
            for name in self.analyses
        )
        return _SOURCE.format(
            ranges=self.ranges,
            names=", ".join(self.ranges),
            dtype=self.dtype,
            analyses="\n\n".join(functions),
            assuming=f"T.And({self.assuming or 'T.bool(True)'}, T.bool(True))",
            expressions="".join(f"        {each},\n" for each in self.expressions),
            asked=", ".join(self.analyses),
        )

    def values(self, expressions: Iterable[str]) -> list[np.ndarray]:
        """At every point of the ranges. Raises `Undefined`."""
        grids = np.meshgrid(*(np.arange(*each) for each in self.ranges.values()), indexing="ij")
        names = {"T": _IN_NUMPY, **dict(zip(self.ranges, grids, strict=True))}
        try:
            with np.errstate(all="raise"):
                return [eval(each, names) + 0 * grids[0] for each in expressions]
        except ArithmeticError as error:
            raise Undefined(str(error)) from None

    def meaning(self, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        assumed, *exact = self.values([self.assuming or "True", *self.expressions])
        require(assumed.any(), "what it assumes is never true")
        return [np.where(assumed, each, 0) for each in exact for _ in self.analyses]

    def operators(self) -> tuple[str, ...]:
        return tuple(sorted(text.operations("\n".join([*self.expressions, self.assuming]))))

    def describe(self, inputs: Sequence[Input]) -> str:
        first, *others = self.expressions
        ranges = ", ".join(f"{a} <= {name} < {b}" for name, (a, b) in self.ranges.items())
        what = f"{len(self.expressions)} expressions" if others else first
        return f"{what}, for {' and '.join(filter(None, (ranges, self.assuming)))}"

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        return Shrinkers((_ask_less, _simplify), (), _has_a_meaning)


def _cast(dtype: str, values: np.ndarray) -> np.ndarray:
    require(np.all(np.asarray(values).astype(dtype) == values), "a cast loses its value")
    return values


_IN_NUMPY = SimpleNamespace(
    **dict.fromkeys(("Select", "if_then_else"), np.where),
    **dict.fromkeys(("int32", "int64"), int),
    abs=np.abs,
    min=np.minimum,
    max=np.maximum,
    truncdiv=lambda a, b: (a - np.fmod(a, b)) // b,
    truncmod=np.fmod,
    And=np.logical_and,
    Or=np.logical_or,
    Not=np.logical_not,
    Cast=_cast,
)


def _has_a_meaning(case: Case[Any]) -> bool:
    """No step may overflow. Only an expression that is alone has been edited."""
    program = case.program
    parts = ast.walk(syntax.parse("" if program.expressions[1:] else program.expressions[0]))
    try:
        program.meaning(())
        steps = program.values(ast.unparse(node) for node in parts if isinstance(node, ast.BinOp))
    except Undefined:
        return False
    return all(np.all(np.abs(each) <= np.iinfo(program.dtype).max) for each in steps)


def _ask_less(case: Case[IndexQuestions]) -> Iterator[Case]:
    program, half = case.program, len(case.program.expressions) // 2
    for analysis in program.analyses if program.analyses[1:] else ():
        yield case.edited(analyses=(analysis,))
    if half:
        yield case.edited(expressions=program.expressions[:half])
        yield case.edited(expressions=program.expressions[half:])
    if program.assuming:
        yield case.edited(assuming="")
    used = text.names_read(syntax.parse("\n".join([*program.expressions, program.assuming])))
    if kept := {name: each for name, each in program.ranges.items() if name in used}:
        yield case.edited(ranges=kept)


def _simplify(case: Case[IndexQuestions]) -> Iterator[Case]:
    first, *others = case.program.expressions
    for tree in () if others else text.simpler_expressions(syntax.parse(first)):
        yield case.edited(expressions=(ast.unparse(tree),))
