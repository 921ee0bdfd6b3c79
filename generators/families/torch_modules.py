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
# The importer decomposes by default, and `from_fx` is the older way in, with layers of its own.
_DECOMPOSED, _TRACED, _LAYERS_TRACED = 0.7, 0.12, 0.7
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


def _follower(o: Operands) -> list[str]:
    if o.rank and o.choices.chance(0.1):
        # One more input, whose length may be declared as a multiple of the first one's.
        times, more = o.between(1, 3), o.between(0, 1)
        longer = o.tensor(o.shape[0] * times + more, *o.shape[1:])
        extra = [f"{o.x}.new_ones({[1, *o.shape[1:]]})"] * more
        return [f"y, torch.eq(torch.cat([{', '.join([o.x] * times + extra)}]), {longer})"]
    return [o.pick(*_FOLLOWERS)] * o.choices.chance(0.2)


@family
def torch_cases(choices: Choices, plan: Plan) -> Case:
    aimed = plan.route.among(rows_by_name()) if plan.route.operators else []
    row = choices.pick([row for name in aimed for row in rows_by_name()[name]] or ROWS)
    for _ in range(_ATTEMPTS):
        weights = narrowed({name: _DTYPE_WEIGHTS[name] for name in row.dtypes}, plan.route.dtypes)
        operands = Operands(choices, row.first, choices.weighted(weights))
        calls = (row.call(operands), *_follower(operands))
        program = TorchModule(calls=calls, decompose=choices.chance(_DECOMPOSED))
        try:
            program.meaning([each.array() for each in operands.inputs])
        except Undefined:
            continue
        break
    is_traced = choices.chance(_LAYERS_TRACED if calls[0].startswith("nn.") else _TRACED)
    if is_traced and program.can_be_traced(len(operands.inputs)):
        program = program.but(is_traced=True, decompose=True)
    is_related = calls[-1].startswith("y, ")
    inputs = with_a_symbol(choices, operands.inputs, share=0.9 if is_related else 0.25)
    # With a number for that length, the module would be valid at only one size.
    is_valid = not is_related or inputs[-1].symbols
    return Case(program=program, inputs=inputs if is_valid else tuple(operands.inputs))
