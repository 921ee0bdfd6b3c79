"""The `onnx` family: each operator that the importer converts, at each of its opsets."""

from generators.case import Case
from generators.families.graph_case import family
from generators.ops.draw import Choices
from generators.plan import Plan

_ATTEMPTS = 2


@family
def onnx_cases(choices: Choices, plan: Plan) -> Case:
    from generators.families.onnx_rows import ROWS
    from generators.families.onnx_writer import drawn  # onnx is slow to import

    if aimed := plan.route.among(ROWS):
        # Its tries may take more entropy than Hypothesis has. In the end any operator will do.
        choices, aimed = choices.forked(), aimed * _ATTEMPTS
    while True:
        operator = aimed.pop(choices.below(len(aimed))) if aimed else choices.pick(list(ROWS))
        if case := drawn(choices, plan, operator, *ROWS[operator]):
            return case
