"""The integer expressions of a scene, from its IR or from a question to the analyser."""

import ast
import itertools
import operator
from collections.abc import Callable, Iterator

from fuzz.fixes.scene import Scene, nodes_in
from generators.programs.indices import IndexQuestions
from oracles.interpreter.ir import Node

Interval = tuple[int, int]
_TAGS = {
    "Mult": "Mul",
    "Mod": "FloorMod",
    "truncdiv": "Div",
    "truncmod": "Mod",
    "min": "Min",
    "max": "Max",
    "Lt": "LT",
    "LtE": "LE",
    "Gt": "GT",
    "GtE": "GE",
}
_MONOTONIC: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Min": min,
    "Max": max,
    "FloorDiv": operator.floordiv,
    "Div": lambda a, b: abs(a) // abs(b) * (-1) ** (a * b < 0),
}


class Integers:
    def __init__(self, scene: Scene, *, after: bool = False) -> None:
        program = scene.case.program
        self._ranges: dict[Node, Interval] = {}
        self._roots = [*(scene.after if after else scene.before).values()]
        # Among many questions, one with any given form would be found by chance.
        if isinstance(program, IndexQuestions) and len(program.expressions) == 1:
            ty = Node("PrimType", dtype=program.dtype)
            names = {name: Node("Var", ty=ty) for name in program.ranges}
            self._ranges = {names[name]: (a, b - 1) for name, (a, b) in program.ranges.items()}
            texts = filter(None, (*program.expressions, program.assuming))
            self._roots = [_parsed(ast.parse(t, mode="eval").body, names, ty) for t in texts]
        for loop in self.nodes("For"):
            first, count = self.interval(loop.min), self.interval(loop.extent)
            self._ranges[loop.loop_var] = first[0], first[1] + count[1] - 1
        for thread in self.nodes("AttrStmt"):
            if thread.attr_key == "thread_extent":
                self._ranges[thread.node.var] = 0, self.interval(thread.value)[1] - 1

    def nodes(self, *tags: str) -> Iterator[Node]:
        return nodes_in(self._roots, *tags)

    def interval(self, node: Node) -> Interval:
        """As if nothing overflowed. What is not known may be any value of its type."""
        if node.tag == "IntImm":
            return int(node.value), int(node.value)
        if node.tag in ("FloorMod", "Mod") and (divisor := constant(node.b)):
            most = abs(divisor) - 1
            if node.tag == "FloorMod":
                return (0, most) if divisor > 0 else (-most, 0)
            low, high = self.interval(node.a)
            return max(-most, min(low, 0)), min(most, max(high, 0))
        if node.tag in _MONOTONIC and ("Div" not in node.tag or constant(node.b)):
            corners = itertools.product(self.interval(node.a), self.interval(node.b))
            values = [*itertools.starmap(_MONOTONIC[node.tag], corners)]
            return min(values), max(values)
        return self._ranges.get(node, (-largest(node) - 1, largest(node)))


def constant(node: Node) -> int:
    """0 if it is none."""
    return int(node.value) if node.tag == "IntImm" else 0


def largest(node: Node) -> int:
    return 2**63 - 1 if "64" in str(node.ty.dtype) else 2**31 - 1


def divisors_in_a_row(node: Node, tags: tuple[str, ...]) -> list[int]:
    """Those of this division and of the divisions beneath it, through sums and products."""
    if node.tag in tags and constant(node.b):
        return [constant(node.b), *divisors_in_a_row(node.a, tags)]
    if node.tag in ("Add", "Sub", "Mul"):
        return max((divisors_in_a_row(each, tags) for each in (node.a, node.b)), key=len)
    return []


def asks(scene: Scene, *analyses: str) -> bool:
    """A pass may use any of them."""
    return scene.step.name != "Analyzer" or scene.step.part in analyses


def _parsed(tree: ast.expr, names: dict[str, Node], ty: Node) -> Node:
    if isinstance(tree, ast.Name):
        return names[tree.id]
    if not any(isinstance(each, ast.Name) for each in ast.walk(tree)):
        return Node("IntImm", value=eval(ast.unparse(tree)), ty=ty)
    if isinstance(tree, ast.UnaryOp):
        return Node("Mul", a=_parsed(tree.operand, names, ty), b=Node("IntImm", value=-1), ty=ty)
    if isinstance(tree, ast.BinOp):
        name, operands = type(tree.op).__name__, [tree.left, tree.right]
    elif isinstance(tree, ast.Compare):
        name, operands = type(tree.ops[0]).__name__, [tree.left, *tree.comparators]
    else:
        assert isinstance(tree, ast.Call)
        name, operands = ast.unparse(tree.func).removeprefix("T."), tree.args
    parts = [_parsed(each, names, ty) for each in operands]
    if name in ("Cast", "int32", "int64"):
        return parts[-1]
    return Node(_TAGS.get(name, name), **dict(zip("abc", parts, strict=False)), ty=ty)
