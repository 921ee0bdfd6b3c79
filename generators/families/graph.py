"""The `graph` family: any operators, dtypes, shapes and builds."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle, islice
from random import Random

from generators.case import Case
from generators.dtypes import INTEGERS
from generators.families.graph_builder import Builder, Style, draw_mode
from generators.families.graph_case import family, with_build, with_symbol
from generators.ops import OPS, Op
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.graph import Graph

DTYPE_WEIGHTS = {
    "float32": 18,
    "float16": 7,
    "bfloat16": 2,
    "float64": 2,
    "bool": 1,
    **dict.fromkeys(INTEGERS, 1),
    "int32": 3,
    "int64": 2,
}
NODE_COUNTS = {1: 5, 2: 5, 3: 4, 4: 3, 5: 2, 6: 1}
SIZES = (16, 64, 256, 256, 1024, 1024, 4096)
# A batch's operators: enough to combine, few enough that one broken operator is often absent.
_BATCH_OPERATORS = 24
# What dlight has rules of its own for. Every batch gets a few, or they would be rare.
_SCHEDULED = ("matmul", "linear", "sum", "mean", "max", "permute_dims", "softmax", "rms_norm")
# The share of cases that start with a product in a dtype that tensor cores take.
_NARROW_PRODUCTS = 0.025
_TENSOR_CORE_DTYPES = {"float16": 3, "int8": 2}


@lru_cache(maxsize=8)
def batch_operators(plan: Plan) -> list[Op]:
    random = Random(plan.batch)
    weights = plan.weights("operator", dict.fromkeys(OPS, 1))
    names = random.sample(list(weights), _BATCH_OPERATORS, counts=weights.values())
    names += random.sample(_SCHEDULED, 3)
    # Each group that the run aims at is as likely as all the rest, which give it neighbours.
    for group in plan.route.operators:
        names += islice(cycle(name for name in group if name in OPS), _BATCH_OPERATORS)
    return [OPS[name] for name in names]


def grown(
    choices: Choices, style: Style, ops: Sequence[Op], count: int, first: Sequence[Op] = ()
) -> Case[Graph]:
    """A graph of up to `count` nodes: mostly a chain, with some branches."""
    builder = Builder(choices, style)
    if not (builder.grow(first or ops) or builder.grow(ops)):
        builder.add("abs", [builder.new_input(builder.shape((1, 3), 64), "float32")], {})
    for _ in range(count - 1):
        latest = builder.nodes[-1].results
        builder.grow(ops, choices.pick(latest if choices.chance(0.75) else list(builder.values)))
    return builder.case()


@family
def graph_cases(choices: Choices, plan: Plan) -> Case:
    narrow_product = choices.chance(_NARROW_PRODUCTS) and not plan.route.dtypes
    dtypes = _TENSOR_CORE_DTYPES if narrow_product else plan.weights("dtype", DTYPE_WEIGHTS)
    style = Style(
        dtype=choices.weighted(dtypes),
        mode=draw_mode(choices),
        size=choices.pick(SIZES) * plan.scale,
        scale=plan.scale,
        long=choices.chance(0.02),
    )
    count = choices.between(1, 2) if style.long else choices.weighted(NODE_COUNTS)
    first = [OPS["matmul"], OPS["linear"]] * narrow_product
    case = grown(choices, style, batch_operators(plan), count, first)
    extents = [n for n in case.inputs[0].shape if n > 1]
    if extents and not style.long and choices.chance(0.25):
        for extent in choices.shuffled(extents)[: choices.pick((1, 1, 2))]:
            near = (1, extent - 1, extent + 1, extent + 5, 2 * extent)
            case = with_symbol(case, extent, choices.shuffled(near)[:2])
    return with_build(choices, case, plan)
