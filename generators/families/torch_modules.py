"""The `torch` family: one call from the table, and at times one that relies on its type."""

from functools import cache
from random import Random

from generators.arithmetic import Undefined
from generators.case import Case
from generators.families.graph_case import family
from generators.families.operands import Operands, with_a_symbol
from generators.families.torch_rows import ROWS, Row
from generators.ops.draw import Choices
from generators.plan import Plan, narrowed
from generators.programs.pytorch import TorchModule

_DTYPE_WEIGHTS = {"float32": 12, "float16": 2, "float64": 1, "int64": 3, "int32": 2, "bool": 2}
# None of them rounds to a jump, so the first call's rounding cannot change their meaning.
_FOLLOWERS = ("torch.flatten(y)", "torch.add(y, 1)", "torch.stack([y, y], -1)", "y.clone()")
_ATTEMPTS = 8
# A row writes at most three operators, such as a convolution of each rank.
_CALLS_READ = 16


@cache
def rows_by_name() -> dict[str, list[Row]]:
    """A row is a function, so only the calls that it writes tell which operators it has."""
    found: dict[str, list[Row]] = {}
    for row in ROWS:
        choices = Choices(Random(0).randrange)
        calls = {row.call(Operands(choices, row.first, row.dtypes[0])) for _ in range(_CALLS_READ)}
        for name in sorted({n for call in calls for n in TorchModule(calls=(call,)).aim_names()}):
            found.setdefault(name, []).append(row)
    return found


@family
def torch_cases(choices: Choices, plan: Plan) -> Case:
    aimed = plan.route.among(rows_by_name()) if plan.route.operators else []
    row = choices.pick([row for name in aimed for row in rows_by_name()[name]] or ROWS)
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
