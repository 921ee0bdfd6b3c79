"""From a grown graph to a case: symbolic extents, and the way to build it."""

from collections.abc import Callable, Sequence
from functools import cache

from hypothesis import strategies as st

from generators.arithmetic import Undefined
from generators.build import Build, Pipeline
from generators.case import Case
from generators.inputs import Input
from generators.ops import OPS
from generators.ops.draw import Choices, Shape
from generators.plan import Plan
from generators.programs.graph import Graph
from generators.programs.graph.computed_parameters import STEPS

PIPELINE_WEIGHTS: dict[Pipeline, int] = {
    "default": 9,
    "unfused": 2,
    "after-default-build": 1,
    "after-zero": 1,
    "all-rules": 4,
    "fallback": 2,
    "default-gpu-schedule": 1,
}
OPSETS = (11, 13, 14, 17, 18, 19, 21, 23)
# The share of cases sent through the importer, of those that ONNX expresses.
_IMPORTED = 0.35
# The share of those whose nodes compute their parameters.
_COMPUTED = 0.4


def family(make: Callable[[Choices, Plan], Case]) -> Callable[[Plan], st.SearchStrategy[Case]]:
    @st.composite
    def strategy(draw: st.DrawFn, plan: Plan) -> Case:
        return make(Choices(lambda count: draw(_below(count))), plan)

    return strategy


@cache
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


def with_build(choices: Choices, case: Case[Graph], plan: Plan) -> Case:
    opsets = choices.shuffled(OPSETS)[:3] if choices.chance(_IMPORTED) else []
    pipeline = choices.weighted(plan.weights("pipeline", PIPELINE_WEIGHTS))
    # Lowering turns a symbol into host functions, which a second lowering is not meant to meet.
    if pipeline == "after-default-build" and any(tensor.symbols for tensor in case.inputs):
        pipeline = "default"
    build = Build(
        pipeline=pipeline,
        opt_level=0 if choices.chance(0.25) else 3,
        opset=next((n for n in opsets if case.program.onnx_model(case.inputs, n)), None),
    )
    case = case.but(build=build)
    if not (build.opset and choices.chance(_COMPUTED)):
        return case
    nodes = tuple(
        node.but(parameter_steps=tuple(choices.shuffled(STEPS)[: choices.between(1, 4)]))
        for node in case.program.nodes
    )
    graph = case.program.but(nodes=nodes)
    return case.but(program=graph) if graph.onnx_model(case.inputs, build.opset) else case


def with_symbol(case: Case[Graph], extent: int, sizes: Sequence[int]) -> Case[Graph]:
    """The case with a symbol for `extent`, also run at `sizes`; unchanged if that cannot be.

    The symbol goes on every axis that has the extent or, failing that, on the first alone.
    """
    graph = case.program
    symbol = "m" if case.reruns else "n"
    axes = [
        (tensor.name, axis)
        for tensor in case.inputs
        for axis, declared in enumerate(tensor.declared_shape)
        if declared == extent and not tensor.constant
    ]
    for chosen in [axes, axes[:1]][: len(axes)]:
        inputs = tuple(_named(tensor, chosen, symbol) for tensor in case.inputs)
        earlier = case.reruns or ({},) * len(sizes)
        reruns = tuple({**run, symbol: size} for run, size in zip(earlier, sizes, strict=False))
        # One more size, so that a run at 1 cannot pass by broadcasting alone.
        if _is_generic(graph, inputs, [{}, {symbol: extent + 2}, *reruns]):
            return case.but(inputs=inputs, reruns=reruns)
    return case


def _named(tensor: Input, axes: Sequence[tuple[str, int]], symbol: str) -> Input:
    before = tensor.symbols or (None,) * len(tensor.shape)
    symbols = tuple(symbol if (tensor.name, i) in axes else old for i, old in enumerate(before))
    return tensor.but(symbols=symbols if any(symbols) else ())


def _is_generic(graph: Graph, inputs: Sequence[Input], runs: Sequence[dict[str, int]]) -> bool:
    """Whether the graph has a meaning at all these sizes, and Relax can infer its shapes."""
    shapes: dict[str, set[Shape]] = {}
    for sizes in runs:
        try:
            values = graph.values_on(inputs, **sizes)
        except Undefined:
            return False
        for name, value in values.items():
            shapes.setdefault(name, set()).add(value.array.shape)

    # Relax cannot always prove that a derived extent, such as min(n, 4), equals another.
    derived: set[str] = set()
    for node in graph.nodes:
        treatment = OPS[node.op].symbols
        inherits = not derived.isdisjoint(node.operands)
        symbolic = inherits or any(len(shapes[name]) > 1 for name in node.operands)
        if (symbolic and treatment == "refused") or (inherits and len(set(node.operands)) > 1):
            return False
        if inherits or (symbolic and treatment == "derived"):
            derived.update(node.results)
    return True
