"""The `torch` family: one call from the table, and at times one that relies on its type."""

from generators.arithmetic import Undefined
from generators.case import Case
from generators.families.graph_case import family
from generators.families.operands import Operands, with_a_symbol
from generators.families.torch_rows import ROWS
from generators.ops.draw import Choices
from generators.plan import Plan, narrowed
from generators.programs.pytorch import TorchModule

_DTYPE_WEIGHTS = {"float32": 12, "float16": 2, "float64": 1, "int64": 3, "int32": 2, "bool": 2}
# None of them rounds to a jump, so the first call's rounding cannot change their meaning.
_FOLLOWERS = ("torch.flatten(y)", "torch.add(y, 1)", "torch.stack([y, y], -1)", "y.clone()")
_ATTEMPTS = 8


@family
def torch_cases(choices: Choices, plan: Plan) -> Case:
    row = choices.pick(ROWS)
    for _ in range(_ATTEMPTS):
        weights = narrowed({name: _DTYPE_WEIGHTS[name] for name in row.dtypes}, plan.route.dtypes)
        operands = Operands(choices, row.first, choices.weighted(weights))
        calls = (row.call(operands), *[choices.pick(_FOLLOWERS)] * choices.chance(0.2))
        program = TorchModule(calls=calls, decompose=choices.flag())
        try:
            program.meaning([each.array() for each in operands.inputs])
        except Undefined:
            continue
        break
    return Case(program=program, inputs=with_a_symbol(choices, operands.inputs))
