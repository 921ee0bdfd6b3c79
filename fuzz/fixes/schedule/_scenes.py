"""What the witnesses of schedule primitives ask of the mirrored IR."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from fuzz.fixes.scene import Scene
from oracles.interpreter.ir import Functions, Node
from oracles.simulator.faults import OutOfSteps, Unmodelled
from triage.blame.steps import Primitive

Point = tuple[int, ...]
# A reduced case has far fewer.
_MOST_POINTS = 2**15
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Min": min,
    "Max": max,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "EQ": operator.eq,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
    "NE": operator.ne,
    "And": operator.and_,
    "Or": operator.or_,
}


def bad_call(scene: Scene, *names: str) -> Primitive | None:
    """That of the primitive to blame, if it is one of these."""
    return scene.primitives[-1] if scene.step.part in names and scene.primitives else None


def has_crashed(scene: Scene) -> bool:
    return scene.failure.symptom is not None and scene.failure.symptom.kind == "crash"


def blocks_in(*roots: Node) -> list[Node]:
    return [node for root in roots for node in root.walk() if node.tag == "SBlock"]


def read_by(*blocks: Node) -> set[Node]:
    return {region.source for block in blocks for region in block.reads}


def written_by(*blocks: Node) -> set[Node]:
    return {region.source for block in blocks for region in block.writes}


def loads_in(node: Node) -> list[Node]:
    return [each for each in node.walk() if each.tag == "TensorLoad"]


def reads_in_place(block: Node, buffer: Node) -> bool:
    """Whether it takes each element of that buffer for the same element of its own result."""
    store = block.body
    shapes = {tuple(each.value for each in own.ty.shape) for own in (buffer, store.buffer)}
    loads = (each for each in loads_in(store) if each.source is buffer)
    return len(shapes) == 1 and all(each.indices == store.indices for each in loads)


def path_to(node: Node, functions: Functions) -> list[Node]:
    """The loops and blocks around it, outermost first."""
    nodes = (each for function in functions.values() for each in function.walk())
    around = (each for each in nodes if each.tag in ("For", "SBlock") and each is not node)
    return [each for each in around if node in each.walk()]


def reads_conditionally(block: Node) -> set[Node]:
    """The buffers that it reads under a condition, as a padding stage does."""
    calls = (each for each in block.body.walk() if each.tag == "Call" and each.op.tag == "Op")
    choices = (each for each in calls if each.op.name.endswith("if_then_else"))
    return {load.source for each in choices for load in each.walk() if load.tag == "TensorLoad"}


def stores_to(buffer: Node, functions: Functions) -> set[Point]:
    return {
        index for each in functions.values() for index in accesses(each.body, buffer, "BufferStore")
    }


def accesses(body: Node, buffer: Node, tag: str) -> Iterator[Point]:
    """The index of each load, or each store, that the body could make. Conditions are ignored."""
    for count, (statement, at) in enumerate(_executed(body, {})):
        if count > _MOST_POINTS:
            raise OutOfSteps("it has too many points")
        for node in statement.walk():
            if node.tag == tag and (node.buffer if node is statement else node.source) is buffer:
                yield tuple(_number(each, at) for each in node.indices)


def _executed(node: Node, at: dict[Node, int]) -> Iterator[tuple[Node, dict[Node, int]]]:
    if node.tag == "For":
        first = _number(node.min, at)
        for n in range(first, first + _number(node.extent, at)):
            yield from _executed(node.body, at | {node.loop_var: n})
    elif node.tag == "SeqStmt":
        for each in node.seq:
            yield from _executed(each, at)
    elif node.tag == "SBlockRealize" and _number(node.predicate, at):
        pairs = zip(node.block.iter_vars, node.iter_values, strict=True)
        yield from _executed(node.block.body, at | {a.var: _number(v, at) for a, v in pairs})
    elif node.tag == "BufferStore":
        yield node, at


def _number(node: Node, at: dict[Node, int]) -> int:
    if node.tag in _ARITHMETIC:
        return int(_ARITHMETIC[node.tag](_number(node.a, at), _number(node.b, at)))
    if node.tag == "Cast":
        return _number(node.value, at)
    if node.tag != "IntImm" and node not in at:
        raise Unmodelled(f"an index with a {node.tag}")
    return at[node] if node in at else int(node.value)
