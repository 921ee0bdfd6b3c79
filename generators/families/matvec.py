"""The `matvec` family: products of a matrix and a vector, with what fuses before and after."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from pydantic import JsonValue

from generators.arithmetic import Undefined
from generators.case import Case
from generators.families.graph_builder import Builder, Style, draw_mode
from generators.families.graph_case import family, with_build, with_symbol
from generators.ops import OPS, elementwise
from generators.ops.draw import Choices, Shape
from generators.ops.linear_algebra import draw_out_dtype
from generators.ops.op import Attrs
from generators.ops.window import layouts
from generators.plan import Plan, narrowed
from generators.programs.graph import Graph

DTYPE_WEIGHTS = {"float32": 9, "float16": 6, "int32": 2, "int8": 1, "int64": 1, "bfloat16": 1}
# 1, primes, and either side of the warp and tile sizes.
LENGTHS = (
    1,
    2,
    3,
    4,
    7,
    8,
    13,
    16,
    17,
    31,
    32,
    33,
    61,
    63,
    64,
    65,
    127,
    128,
    129,
    251,
    256,
    257,
    512,
)
PRODUCERS = ("negative", "abs", "relu", "add", "multiply", "subtract")
EPILOGUES = (
    *PRODUCERS,
    "add",
    "multiply",
    "maximum",
    "astype",
    "silu",
    "sigmoid",
    "sum",
    "reshape",
)
SHARED_MEMORY = (16384, 49152, 49152, 32768)

# Each way to write the product: the operator, and its operands' shapes for n results of k terms.
Form = tuple[str, Callable[[int, int], tuple[Shape, Shape]]]
FORMS: tuple[Form, ...] = (
    ("matmul", lambda n, k: ((n, k), (k,))),
    ("matmul", lambda n, k: ((n, k), (k, 1))),
    ("matmul", lambda n, k: ((k,), (k, n))),
    ("matmul", lambda n, k: ((1, k), (k, n))),
    ("linear", lambda n, k: ((k,), (n, k))),
    ("linear", lambda n, k: ((1, k), (n, k))),
    ("multiply", lambda n, k: ((n, k), (k,))),
    # Alone among these, it reads the weights along their rows with no transpose before it.
    ("einsum", lambda n, k: ((k,), (n, k))),
    ("einsum", lambda n, k: ((1, k), (n, k))),
    # A convolution whose kernel covers the image: a network's head is often written so.
    ("conv1d", lambda n, k: ((1, k, 1), (n, k, 1))),
    ("conv1d", lambda n, k: ((1, 1, k), (n, 1, k))),
    ("conv2d", lambda n, k: ((1, k, 1, 1), (n, k, 1, 1))),
)


@family
def matvec_cases(choices: Choices, plan: Plan) -> Case:
    return _with_target(choices, with_build(choices, _case(choices, plan), plan))


def _case(choices: Choices, plan: Plan) -> Case[Graph]:
    batch = choices.pick((1, 2, 3, 5)) if choices.chance(0.4) else None
    dtype = choices.weighted(narrowed(DTYPE_WEIGHTS, plan.route.dtypes))
    style = Style(dtype, draw_mode(choices), 4096 * plan.scale, plan.scale)
    try:
        builder = _product(choices, style, batch)
    except Undefined:
        # Something overflowed, which ordinary numbers in float32 cannot.
        builder = _product(choices, replace(style, dtype="float32", mode="real"), batch)
    for _ in range(choices.pick((0, 0, 1, 1, 2))):
        usual = [OPS[name] for name in EPILOGUES]
        builder.grow(
            usual if choices.chance(0.7) else elementwise.ROWS, builder.nodes[-1].results[0]
        )
    case = builder.case()
    if batch and batch > 1 and choices.chance(0.6):
        return with_symbol(case, batch, choices.shuffled((1, batch + 1, batch + 4))[:2])
    return case


def _product(choices: Choices, style: Style, batch: int | None) -> Builder:
    builder = Builder(choices, style)
    builder.largest_result = 8 * style.size
    terms = choices.pick(LENGTHS) * choices.between(1, min(style.scale, 16))
    fitting = [n for n in LENGTHS if n * terms * (batch or 1) <= 8 * style.size]
    is_residual = terms in fitting and choices.chance(0.2)
    results = terms if is_residual else choices.pick(fitting)
    op, shapes = choices.pick(FORMS)
    left, right = shapes(results, terms)
    if batch and op.startswith("conv"):
        left = (batch, *left[1:])
    elif batch:
        both = op == "matmul" and len(right) == 2 and len(left) == 2 and choices.flag()
        left, right = (batch, *left), (batch, *right) if both else right

    operands: list[str] = []
    for shape in (left, right):
        narrow = style.dtype == "int8" and terms > 8
        name = builder.new_input(
            shape,
            style.dtype,
            (-2, 2) if narrow else None,
            "sparse" if narrow else None,
            constant=bool(operands) and choices.chance(0.15),
        )
        operands.append(_produced(builder, name) if choices.chance(0.2) else name)
    if op == "multiply":
        builder.add(
            "sum", builder.add(op, operands, {}).results, {"axis": [-1], "keepdims": choices.flag()}
        )
    elif op == "einsum":
        outer = "bi"[: len(left) - 1]
        builder.add(op, operands, {"subscripts": f"{outer}k,nk->{outer}n"})
    else:
        window = _plain_window(len(left) - 2) if op.startswith("conv") else {}
        builder.add(op, operands, window | {"out_dtype": draw_out_dtype(builder)})
    if is_residual:
        vector = min(operands, key=lambda name: builder.values[name].array.size)
        # Not where the product has changed the dtype, or the sum overflows.
        with contextlib.suppress(Undefined):
            builder.add("add", (*builder.nodes[-1].results, vector), {})
    return builder


def _plain_window(rank: int) -> Attrs:
    steps = {"strides": [1] * rank, "padding": [0, 0] * rank, "dilation": [1] * rank}
    return {**steps, "groups": 1, "layout": layouts(rank)[0]}


def _produced(builder: Builder, name: str) -> str:
    """The result of an elementwise operator on the input, in the same shape."""
    op, (array, dtype) = OPS[builder.pick(PRODUCERS)], builder.values[name]
    operands = [name]
    if op.operands == "TT":
        shape = array.shape[builder.between(0, array.ndim) :]
        operands.append(builder.new_input(shape, dtype, (-2, 2), constant=builder.chance(0.3)))
    return builder.add(op.name, operands, {}).results[0]


def _with_target(choices: Choices, case: Case) -> Case:
    """A target that names no architecture has only the attributes that it is given."""
    attributes: dict[str, JsonValue] = {}
    if choices.chance(0.4):
        attributes["max_shared_memory_per_block"] = choices.pick(SHARED_MEMORY)
    build = case.build.but(attributes=attributes, name_arch=choices.chance(0.7))
    # The rule for a symbolic batch, LowBatchGEMV, is in this pipeline alone.
    return case.but(
        build=build.but(pipeline="all-rules") if case.reruns and choices.flag() else build
    )
