"""The `onnx` family: each operator that the importer converts, at each of its opsets."""

from generators.case import Case
from generators.families.graph_case import family
from generators.ops.draw import Choices
from generators.plan import Plan


@family
def onnx_cases(choices: Choices, plan: Plan) -> Case:
    from generators.families.onnx_rows import ROWS
    from generators.families.onnx_writer import drawn  # onnx is slow to import

    while True:
        operator = choices.pick(list(ROWS))
        if case := drawn(choices, plan, operator, *ROWS[operator]):
            return case
