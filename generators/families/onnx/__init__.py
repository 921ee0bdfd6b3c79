"""The `onnx` family: each operator of ONNX, at each of its opsets, as its schema allows it."""

from generators.case import Case
from generators.families.graph_case import family
from generators.ops.draw import Choices
from generators.plan import Plan

_ATTEMPTS = 2


@family
def onnx_cases(choices: Choices, plan: Plan) -> Case:
    from generators.families.onnx.models import drawn, operators  # onnx is slow to import

    # Its tries may take more entropy than Hypothesis has. In the end any operator will do.
    choices, aimed = choices.forked(), plan.route.among(operators()) * _ATTEMPTS
    while True:
        name = aimed.pop(choices.below(len(aimed))) if aimed else choices.weighted(operators())
        if case := drawn(choices, plan, name):
            return case
