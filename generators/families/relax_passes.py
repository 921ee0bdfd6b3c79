"""The `passes` family: optional Relax passes, each on its own pattern or a near miss."""

import re
from functools import partial
from typing import NamedTuple

from generators.case import Case
from generators.families import control_flow
from generators.families.graph_case import family
from generators.families.relax_writer import Matrix, RelaxWriter, Segment, plain
from generators.ops.draw import Choices
from generators.plan import Plan


def _chain_of_products(w: RelaxWriter, x: Matrix) -> Matrix:
    middle, last = w.width(), w.width()
    a, b = w.weight(x.columns, middle), w.weight(middle, last)
    forms = (
        f"R.matmul(R.matmul({x}, {a}), {b})",
        f"R.matmul({x}, R.matmul({a}, {b}))",
        f"R.permute_dims(R.matmul(R.permute_dims(R.matmul({a}, {b})), R.permute_dims({x})))",
        f"R.sum(R.matmul(R.matmul({x}, R.stack([{a}, {a}])), {b}), axis=[0])",
    )
    return w.result(w.pick(forms), last)


def _parallel_products(w: RelaxWriter, x: Matrix) -> Matrix:
    widths = [w.width() for _ in range(w.choices.between(2, 3))]
    has_bias, activation = w.flag(), w.pick(("", "R.nn.relu"))
    branches = []
    for width in widths:
        y = w.let(f"R.matmul({x}, {w.weight(x.columns, width)})")
        if has_bias != w.choices.chance(0.15):
            y = w.let(f"R.add({y}, {w.weight(*w.pick(((width,), (width,), (1, width), (1,))))})")
        branches.append(w.let(f"{activation}({y})") if activation and w.choices.chance(0.85) else y)
    return w.result(f"R.concat([{', '.join(branches)}], axis=1)", sum(widths))


def _product_of_a_sum(w: RelaxWriter, x: Matrix) -> Matrix:
    width = w.width()
    other = w.weight(*w.pick(((x.columns, width),) * 2 + ((width,), (1, width), (x.columns, 1))))
    return w.result(f"R.matmul({x}, R.add({w.input(x.columns, width)}, {other}))", width)


def _joined_transposes(w: RelaxWriter, x: Matrix) -> Matrix:
    axes = w.pick(("None", "[1, 0]", "[-1, -2]", "[0, 1]"))
    parts = [w.let(f"R.permute_dims({w.input(x.columns, x.columns)}, {axes})") for _ in range(2)]
    joined = w.let(f"R.concat([{', '.join(parts)}], axis={w.pick((1, -1))})")
    return w.result(f"R.matmul({x}, {joined})", 2 * x.columns)


def _product_of_a_take(w: RelaxWriter, x: Matrix) -> Matrix:
    width, axis = w.width(), w.pick((1, -1, 0))
    indices = w.input(width if axis else x.columns, dtype="int32", within=(0, 4))
    table = w.input(*((x.columns, 5) if axis else (5, width)))
    if w.choices.chance(0.3):
        routes = w.input(w.rows, dtype="int32", within=(0, 4))
        chosen = w.let(f"R.take({w.input(5, x.columns, width)}, {routes}, axis=0)")
        return w.result(f"R.sum(R.matmul(R.expand_dims({x}, 1), {chosen}), axis=[1])", width)
    return w.result(f"R.matmul({x}, R.take({table}, {indices}, axis={axis}))", width)


def _product_of_a_transpose(w: RelaxWriter, x: Matrix) -> Matrix:
    width = w.pick((w.width(), x.columns))
    axes = w.pick(("None", "[1, 0]", *["[0, 1]"] * (width == x.columns)))
    dtype = w.pick(("", ', out_dtype="float32"'))
    return w.result(
        f"R.matmul({x}, R.permute_dims({w.input(width, x.columns)}, {axes}){dtype})", width
    )


def _reshapes(w: RelaxWriter, x: Matrix) -> Matrix:
    y = x.name
    for shape in (
        w.pick((f"{x.columns}, {w.rows}", f"{w.rows} * {x.columns}", f"{w.rows}, {x.columns}")),
        f"{w.extent(w.rows)}, {w.extent(x.columns)}",
    ):
        y = w.let(f"R.reshape({y}, R.shape([{shape}]))")
    return w.result(f"R.negative({y})", x.columns)


def _layout_round_trip(w: RelaxWriter, x: Matrix) -> Matrix:
    maps = [("j, i", "i, j: (j, i)"), ("i, j", "i, j: (i, j)")]
    maps += [("j // 2, i, j % 2", "a, i, b: (i, a * 2 + b)")] * (x.columns % 2 == 0)
    there, back = w.pick(maps)
    y = w.let(f"R.layout_transform({x}, lambda i, j: ({there}))")
    return w.result(f"R.layout_transform({y}, lambda {back})", x.columns)


def _repeated(w: RelaxWriter, x: Matrix) -> Matrix:
    """The same call twice, or calls that differ only in an attribute or a constant."""
    form = w.pick(
        (f"R.flip({x}, axis={{}})", f"R.add({x}, R.const({{}}.0))", f"R.cumsum({x}, axis={{}})")
    )
    first, second = (w.let(form.format(w.pick((0, 1)))) for _ in range(2))
    w.let(f"R.abs({first})")
    return w.result(f"R.add({first}, R.nn.relu({second}))", x.columns)


def _reused_in_place(w: RelaxWriter, x: Matrix) -> Matrix:
    first = w.let(f"R.add({x}, {w.like(x)})")
    alias = w.let(
        w.pick(
            (
                first,
                f"({first}, {x})[0]",
                f"R.reshape({first}, R.shape([{w.rows}, {x.columns}]))",
                f"R.negative({first})",
            )
        )
    )
    other = w.pick((w.like(x).name, w.input(x.columns), first))
    operands = ", ".join(w.choices.shuffled((first, other)))
    updated = w.let(f"R.{w.pick(('add', 'subtract', 'multiply'))}({operands})")
    return w.result(f"R.subtract({updated}, {w.pick((alias, x.name))})", x.columns)


def _convolution(w: RelaxWriter, x: Matrix, *, is_normalised: bool = False) -> Matrix:
    """On an image of its own, with an output of its own."""
    channels, size, window = w.pick((2, 3, 4)), w.pick((4, 5)), w.pick((1, 2, 3))
    image = w.input(w.pick((1, 2)), channels, size, w.pick((size, 6)))
    kernel = (w.constant if is_normalised else w.input)(4, channels, window, window)
    y = w.let(f"R.nn.conv2d({image}, {kernel}, padding={w.pick((0, 1))}, strides={w.pick((1, 2))})")
    statistics = ", ".join([*(w.constant(4) for _ in range(3)), w.constant(4, within=(1, 4))])
    norm = f"R.nn.batch_norm({{0}}, {statistics}, 1, {w.pick((1e-5, 0.5))}, training=False)[0]"
    axis, groups = w.choices.between(-4, 3), w.pick((1, 2, 4))
    other = (axis + w.choices.between(1, 3)) % 4
    followers = (
        norm,
        "R.nn.relu({0})",
        f"R.add({{0}}, {w.constant(*w.pick(((4, 1, 1), (1, 4, 1, 1), (1,), ())))})",
        f"R.nn.{w.pick(('max', 'avg'))}_pool2d({{0}}, [1, 2], padding=[0, 0, 0, 1])",
        "R.nn.adaptive_avg_pool2d({0}, [2, 1])",
        f"R.{w.pick(('sum', 'max'))}({{0}}, axis=[{axis}], keepdims={w.flag()})",
        f"R.concat([{{0}}, R.negative({{0}})], axis={axis})",
        f"R.split(R.concat([{{0}}, R.abs({{0}})], axis={axis}), 2, axis={axis})[1]",
        f"R.permute_dims({{0}}, {w.choices.shuffled(range(4))})",
        f"R.expand_dims({{0}}, {axis})",
        f"R.strided_slice({{0}}, [{axis}], [0], [1])",
        f"R.flip({{0}}, axis={axis})",
        f"R.repeat({{0}}, 2, axis={axis})",
        f"R.tile({{0}}, {[w.pick((1, 2)) for _ in range(w.pick((2, 4)))]})",
        f"R.nn.{w.pick(('softmax', 'log_softmax'))}({{0}}, axis={axis})",
        f"R.nn.group_norm({{0}}, {w.constant(4)}, {w.constant(4)}, 2, 1, [2, 3], epsilon=0.5)",
        'R.image.resize2d({0}, [4, 4], method="linear")',
        f"R.{w.pick(('mean', 'min', 'variance'))}({{0}}, [{axis}, {other}], {w.flag()})",
        f"R.squeeze(R.sum({{0}}, axis=[{axis}], keepdims=True), {w.pick(([axis], None))})",
        f"R.subtract({{0}}, R.max({{0}}, axis={w.pick(([0], [0, 1]))}))",
        f"R.stack([{{0}}, R.negative({{0}})], axis={axis})",
        f"R.cumsum({{0}}, axis={axis})",
        f"R.argmax({{0}}, axis={axis})",
        "R.where(R.greater({0}, R.const(0.0)), {0}, R.negative({0}))",
        f"R.nn.prelu({{0}}, {w.constant(4)})",
        f"R.nn.pad({{0}}, {[w.pick((0, 0, 1)) for _ in range(8)]})",
        f"R.nn.layer_norm({{0}}, {w.constant(4)}, {w.constant(4)}, [1], epsilon=0.5)",
        f"R.nn.instance_norm({{0}}, {w.constant(4)}, {w.constant(4)}, 1, [2, 3], epsilon=0.5)",
        f'R.gather_elements({{0}}, R.zeros_like({{0}}, "int64"), axis={axis})',
        f"R.scatter_elements({{0}}, R.argsort({{0}}, axis={axis}), R.abs({{0}}), axis={axis})",
        f"R.nn.conv2d({{0}}, {w.input(4, 4 // groups, 1, 1)}, groups={groups})",
        f"R.nn.conv2d_transpose({{0}}, {w.input(4, 2, 2, 2)}, groups={groups})",
    )
    # These keep its shape, and take its layout with them.
    y = w.let(w.pick(("{0}", "{0}", *followers[1:3])).format(y)) if not is_normalised else y
    y = w.let((norm if is_normalised else w.pick(followers)).format(y))
    w.kept.append(y)
    return x


def _normalisation(w: RelaxWriter, x: Matrix, *, training: bool = False) -> Matrix:
    scale, shift = w.input(x.columns), w.input(x.columns)
    flags = f"epsilon=0.5, center={w.choices.chance(0.8)}, scale={w.choices.chance(0.8)}"
    moments = f"{w.constant(x.columns)}, {w.constant(x.columns, within=(1, 4))}"
    forms = (
        f"R.nn.layer_norm({x}, {scale}, {shift}, [1], {flags})",
        f"R.nn.batch_norm({x}, {scale}, {shift}, {moments}, 1, {flags}, {training=})[0]",
    )
    return w.result(w.pick(forms), x.columns)


def _transcendental(w: RelaxWriter, x: Matrix) -> Matrix:
    name = w.pick(("exp", "erf", "tanh", "nn.softmax"))
    return w.result(f"R.{name}(R.clip({x}, -6.0, 3.0))", x.columns)


def _prepared_weights(w: RelaxWriter, x: Matrix, *, stops: bool = False) -> Matrix:
    width = w.width()
    weight = w.let(w.elementwise(w.input(width, x.columns), w.input(x.columns)))
    weight = w.let(f"R.builtin.stop_lift_params({weight})") if stops else weight
    return w.result(f"R.matmul({x}, R.permute_dims({weight}))", width)


def _on_two_devices(w: RelaxWriter, x: Matrix) -> Matrix:
    devices = 'I.vdevice("cuda"), I.vdevice("llvm")'
    w.functions.append(f'I.module_global_infos({{"vdevice": [{devices}]}})')
    y = w.let(f"R.hint_on_device({w.let(w.elementwise(x, x))}, tvm.cuda())")
    if w.flag():
        y = w.let(f'R.to_vdevice(R.to_vdevice({y}, "llvm"), "cuda")')
    return w.result(f"R.negative({y})", x.columns)


class Row(NamedTuple):
    pattern: Segment
    # Python for the passes, in the order that they need. ROWS is the extent of the symbol, and
    # FIRST the value of the first input.
    passes: tuple[str, ...]
    attributes: str = ""


def _row(pattern: Segment, *passes: str, attributes: str = "") -> Row:
    return Row(pattern, tuple(f"relax.transform.{each}" for each in passes), attributes)


def _with_weights(pattern: Segment, call: str, arguments: str) -> Row:
    wrapped = f"keeping_signature(relax.transform.{call}, lambda bb, x, *rest: {arguments})"
    return Row(pattern, (wrapped,), 'R.func_attr({"num_input": 1})')


_LIFTED = (
    "(lambda made: [x, *(made[n] for n in range(len(made.ty.fields)))])"
    "(bb.emit(bb.get().get_global_var('main_transform_params')(relax.Tuple(rest))))"
)
# A layout that splits an axis, such as NCHW4c, is legalised only for other targets.
_LAYOUTS = ("['NHWC', 'OHWI']", "['NHWC', 'HWIO']")
_ANY = "relax.dpl.wildcard()"
_PRODUCT = f"relax.dpl.is_op('relax.matmul')({_ANY}, {_ANY})"
_PATTERN = f"relax.dpl.is_op('relax.add')({_PRODUCT}, {_ANY})"
# dlight cannot schedule a kernel that updates its input, so one thread runs each such kernel.
_ON_ONE_THREAD = (
    "tirx.transform.Apply(lambda f: f.with_body(tirx.AttrStmt(tirx.IterVar((0, 1), 'tx', 1, "
    "'threadIdx.x'), 'thread_extent', 1, f.body))"
    ".with_attr({'tirx.is_scheduled': True, 'op_pattern': 8}))"
)
ROWS = (
    _row(_chain_of_products, "AdjustMatmulOrder()"),
    _row(_parallel_products, "CombineParallelMatmul()"),
    *(
        _row(_parallel_products, f"FuseOpsByPattern([('dense', {pattern})], {rest})", *after)
        for pattern in (_PRODUCT, _PATTERN)
        # FuseTIR takes no function that holds a constant, which is for an external code generator.
        for rest, after in (
            ("bind_constants=False", ()),
            ("bind_constants=True", ["InlinePrivateFunctions()"]),
        )
    ),
    _row(_parallel_products, "LegalizeOps()", "AnnotateTIROpPattern()", "FuseOps()", "FuseTIR()"),
    _row(_parallel_products, "ToMixedPrecision()"),
    _row(_product_of_a_sum, "ExpandMatmulOfSum()"),
    _row(_joined_transposes, "ReorderPermuteDimsAfterConcat()"),
    _row(_product_of_a_take, "ReorderTakeAfterMatmul()"),
    _row(_product_of_a_transpose, "FuseTransposeMatmul()"),
    _row(_reshapes, "RemoveRedundantReshape()"),
    _row(_layout_round_trip, "OptimizeLayoutTransform()"),
    _row(_repeated, "EliminateCommonSubexpr()", "CanonicalizeBindings()", "DeadCodeElimination()"),
    # dlight cannot schedule what it makes.
    *[Row(_reused_in_place, ("relax.transform.DataflowUseInplaceCalls()", _ON_ONE_THREAD))] * 3,
    *(_row(_convolution, f"ConvertLayout({{'relax.nn.conv2d': {each}}})") for each in _LAYOUTS * 3),
    _row(_convolution, "ToMixedPrecision()"),
    _row(partial(_convolution, is_normalised=True), "FoldBatchnormToConv2D()"),
    _row(_normalisation, "DecomposeOpsForInference()"),
    _row(partial(_normalisation, training=True), "DecomposeOpsForTraining()"),
    _row(_transcendental, "FastMathTransform()"),
    _row(control_flow.call, "InlinePrivateFunctions()"),
    _row(control_flow.call_at_two_sizes, "InlinePrivateFunctions()"),
    _row(
        control_flow.call,
        "ExpandTupleArguments()",
        "RemoveUnusedParameters()",
        "RemoveUnusedOutputs()",
    ),
    _row(control_flow.closure, "LambdaLift()"),
    _row(plain, "BindSymbolicVars({'n': ROWS})"),
    _row(
        plain,
        "UpdateParamType(lambda v: None if v.name == 'x0' else R.Tensor(v.ty.shape, v.ty.dtype))",
    ),
    _row(
        _prepared_weights,
        "LegalizeOps()",
        "AttachAttrLayoutFreeBuffers()",
        attributes='R.func_attr({"num_input": 1})',
    ),
    _row(control_flow.kernel, "SpecializePrimFuncBasedOnCallSite()"),
    _row(_on_two_devices, "RealizeVDevice()"),
    _row(_on_two_devices, "RealizeVDevice()", "UpdateVDevice(I.vdevice(target), 0)"),
    _with_weights(plain, "BindParams('main', {'x0': np.array(FIRST, 'float32')})", "rest"),
    _with_weights(_prepared_weights, "BundleModelParams()", "[x, relax.Tuple(rest)]"),
    _with_weights(_prepared_weights, "LiftTransformParams()", _LIFTED),
    _with_weights(partial(_prepared_weights, stops=True), "LiftTransformParams()", _LIFTED),
)


# The values that each optional argument of a pass may be given.
OPTIONS = {
    "BindSymbolicVars": {"func_name": ["'main'"]},
    "BundleModelParams": {"param_tuple_name": ["'weights'"]},
    "CombineParallelMatmul": {"check": ["lambda x, weights, *_: len(weights) == 2"]},
    "DecomposeOpsForInference": {"func_name": ["'main'"]},
    "DecomposeOpsForTraining": {"func_name": ["'main'"]},
    "FuseOps": {"fuse_opt_level": ["0", "1", "3"]},
    "FuseOpsByPattern": {"entry_functions": ["['main']"]},
    "LegalizeOps": {"skip_ops": ["['relax.matmul']", "['relax.add', 'relax.permute_dims']"]},
    "ToMixedPrecision": {"out_dtype": ["'float16'"]},
}


def _with_options(choices: Choices, call: str) -> str:
    def completed(found: re.Match[str]) -> str:
        options = OPTIONS.get(found[1], {}).items()
        given = [f"{name}={choices.pick(each)}" for name, each in options if choices.chance(0.4)]
        return f"relax.transform.{found[1]}({', '.join(filter(None, [found[2], *given]))})"

    return re.sub(r"relax\.transform\.(\w+)\((|.*[\]}e])\)(?=$|, lambda)", completed, call, count=1)


@family
def pass_cases(choices: Choices, plan: Plan) -> Case:
    aimed = [name for group in plan.route.operators for name in group]
    row = choices.pick([r for r in ROWS if any(name in str(r.passes) for name in aimed)] or ROWS)
    binds = any("ROWS" in each for each in row.passes)
    w = RelaxWriter(choices, symbolic=binds or (not row.attributes and choices.chance(0.3)))
    for segment in choices.shuffled([row.pattern, *[plain] * choices.between(1, 3)]):
        w.add(segment, w.values[-1], twins=0.3 * (segment is not _on_two_devices))
    first = str(w.inputs[0].array().tolist())
    written = (_with_options(choices, each) for each in row.passes)
    passes = [each.replace("ROWS", str(w.row_count)).replace("FIRST", first) for each in written]
    for other in choices.shuffled(control_flow.PASSES)[: choices.pick((0, 0, 1, 2))]:
        passes.insert(choices.between(0, len(passes)), other)
    # Most of them look only at dataflow blocks.
    passes.insert(0, "relax.transform.ConvertToDataflow(1)")
    return w.case(passes, row.attributes, reruns=not binds)
