"""The `gradient` family: small graphs of the operators that Relax can differentiate."""

from generators.case import Case
from generators.families.graph import grown
from generators.families.graph_builder import Style
from generators.families.graph_case import family
from generators.ops import OPS
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.graph.gradient import differentiated

_DIFFERENTIABLE = """
add subtract multiply divide power maximum minimum abs cos exp log negative sigmoid sin sqrt
tanh sum mean variance permute_dims concat split expand_dims reshape cumsum broadcast_to take where
matmul relu silu softmax log_softmax conv2d max_pool2d avg_pool2d triu
"""
# Each element of the first input costs two evaluations of the graph.
ELEMENTS = 32


@family
def gradient_cases(choices: Choices, plan: Plan) -> Case:
    operators = [OPS[name] for name in _DIFFERENTIABLE.split()]
    style = Style("float32", "real", ELEMENTS, scale=1)
    while True:
        case = grown(choices, style, operators, choices.between(1, 3))
        if is_differentiable(case):
            return differentiated(case)


def is_differentiable(case: Case) -> bool:
    floats = {each.dtype for each in case.inputs if "float" in each.dtype}
    return floats == {case.inputs[0].dtype} == {"float32"} and case.inputs[0].size <= 8 * ELEMENTS
