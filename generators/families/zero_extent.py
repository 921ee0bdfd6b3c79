"""The `zero-extent` family: graphs in which some tensor is empty."""

from generators.case import Case
from generators.families.graph import batch_operators, grown
from generators.families.graph_builder import Builder, Style, draw_mode
from generators.families.graph_case import family, with_build, with_symbol
from generators.ops import OPS
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.graph import Graph

DTYPE_WEIGHTS = {"float32": 10, "float16": 2, "int32": 2, "int64": 1, "bool": 1}
NODE_COUNTS = {1: 5, 2: 3, 3: 2, 4: 1}
# Operators whose result may have elements when an operand has none.
_FILLING = ("sum", "prod", "matmul", "linear", "concat", "pad")
_ATTEMPTS = 4


@family
def zero_extent_cases(choices: Choices, plan: Plan) -> Case:
    return with_build(choices, _case(choices, plan), plan)


def _case(choices: Choices, plan: Plan) -> Case[Graph]:
    ops = batch_operators(plan) + [OPS[name] for name in _FILLING] * 2
    style = Style(
        dtype=choices.weighted(plan.weights("dtype", DTYPE_WEIGHTS)),
        mode=draw_mode(choices),
        size=choices.pick((16, 64, 256)) * plan.scale,
        scale=plan.scale,
        zeros=0.2,
    )
    for _ in range(_ATTEMPTS):
        case = grown(choices, style, ops, choices.weighted(NODE_COUNTS))
        if any(tensor.size == 0 for tensor in case.inputs):
            return with_symbol(case, 0, [choices.between(1, 5)]) if choices.chance(0.25) else case
    builder = Builder(choices, style)
    builder.add("abs", [builder.new_input(choices.shuffled([0, builder.extent(9)]), "float32")], {})
    return builder.case()
