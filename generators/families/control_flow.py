"""The `control-flow` family: branches, calls, tuples, views and in-place updates in Relax."""

from collections.abc import Callable

from generators.build import CUDA_GRAPHS
from generators.case import Case
from generators.families.graph_case import family
from generators.families.relax_writer import Matrix, RelaxWriter, Segment, plain, tensor_type
from generators.handling import ROUND_TRIPS
from generators.ops.draw import Choices
from generators.plan import Plan

_KERNEL = """\
@T.prim_func(private=True, s_tir=True)
def {name}(a: T.handle, b: T.handle):
    T.func_attr({attributes})
    rows = T.int64()
    A, B = T.match_buffer(a, (rows, {columns})), T.match_buffer(b, (rows, {columns}))
    for i in {outer}:
        for j in range({columns}):
            with T.sblock("update"):
                vi, vj = T.axis.remap("SS", [i, j])
                {statement}"""
_TWO_RESULTS = """\
@T.prim_func(private=True, s_tir=True)
def {name}(a: T.handle, b: T.handle, c: T.handle, d: T.handle):
    rows = T.int64()
    A, B = T.match_buffer(a, (rows, {columns})), T.match_buffer(b, (rows, {columns}))
    C, D = T.match_buffer(c, (rows, {columns})), T.match_buffer(d, (rows, {columns}))
    for i, j in T.grid(rows, {columns}):
        with T.sblock("first"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = {first}
    for i, j in T.grid(rows, {columns}):
        with T.sblock("second"):
            vi, vj = T.axis.remap("SS", [i, j])
            D[vi, vj] = {second}"""
# A kernel that its author has scheduled, which nothing is to fuse, and one that is left to TVM.
_SCHEDULED = {"tirx.is_scheduled": True, "op_pattern": 8}, 'T.thread_binding(rows, "blockIdx.x")'
_BARE = {"tirx.noalias": True}, "range(rows)"
# Those that any of these programs may go through, in any order.
_REWRITES = (
    "CanonicalizeBindings()",
    "DeadCodeElimination()",
    "EliminateCommonSubexpr()",
    "EliminateCommonSubexpr(call_only=True)",
    "DeadCodeElimination(entry_functions=['main'])",
    "ConvertToDataflow(min_size=3)",
    "Normalize()",
    "ConvertToDataflow()",
    "RemoveUnusedParameters()",
    "RemoveUnusedOutputs()",
    "ExpandTupleArguments()",
    "FoldConstant()",
    *(
        f"TopologicalSort({order=}, {direction=})"
        for order in ("depth-first", "breadth-first")
        for direction in ("from-inputs", "from-outputs")
    ),
    "NormalizeGlobalVar()",
)
# The share of cases that run as CUDA graphs.
_CAPTURED = 0.25
# A pattern of `a`, `b` and `op`, and what has the same value as its match `m`.
_IDENTITIES = {
    "op('subtract')(a, b)": "R.add(m[a], R.negative(m[b]))",
    "op('add')(a, a)": "R.subtract(m[a], R.negative(m[a]))",
    "op('add')(op('negative')(a), b)": "R.subtract(m[b], m[a])",
    "op('negative')(op('negative')(a)) | op('maximum')(a, a)": "m[a]",
    "op('abs')(op('abs')(a) | op('nn.relu')(op('abs')(a)))": "R.abs(m[a])",
}
_BY_PATTERN = (
    "tvm.transform.module_pass(lambda mod, _, a=relax.dpl.wildcard(), b=relax.dpl.wildcard(), "
    "op=lambda name: relax.dpl.is_op(f'relax.{{name}}'): relax.dpl.PatternMatchingRewriter"
    ".from_pattern({}, lambda _, m: {})(mod), opt_level=0, name='PatternMatchingRewriter')"
)
PASSES = (
    *(f"relax.transform.{each}" for each in _REWRITES),
    *ROUND_TRIPS.values(),
    *(_BY_PATTERN.format(*each) for each in _IDENTITIES.items()),
)


def branch(w: RelaxWriter, x: Matrix) -> Matrix:
    conditions: tuple[Callable[[], str], ...] = (
        lambda: w.input(dtype="bool"),
        lambda: w.let(f"R.greater(R.sum({x}), {w.constant()})"),
        *[lambda: f"n > {w.pick((1, 4))}"] * (w.rows == "n"),
    )
    condition, name, is_pair = w.pick(conditions)(), w.name(), w.choices.chance(0.25)

    def arm() -> None:
        y = x
        for _ in range(w.choices.between(0, 2)):
            y = (
                branch(w, y)
                if w.choices.chance(0.1)
                else w.result(w.elementwise(y, w.like(y)), y.columns)
            )
        w.lines.append(f"{name} = ({y}, {w.like(y)})" if is_pair else f"{name} = {y}")

    w.block(f"if {condition}:", arm)
    w.block("else:", arm)
    if is_pair:
        return w.result(w.elementwise(f"{name}[0]", f"{name}[1]"), x.columns)
    w.values.append(Matrix(name, x.columns))
    return w.values[-1]


def tuples(w: RelaxWriter, x: Matrix) -> Matrix:
    pair = w.let(f"({w.like(x)}, ({x}, {w.elementwise(x, x)}))")
    return w.result(w.elementwise(f"{pair}[1][{w.pick((0, 1))}]", f"{pair}[0]"), x.columns)


def call(w: RelaxWriter, x: Matrix) -> Matrix:
    """Twice, with a tuple and at times an unused parameter or result."""
    kind = tensor_type(w.pick((w.rows, "m")), x.columns)
    body = [
        f"r = {w.elementwise('a', 'p[0]')}",
        f"s = {w.elementwise(w.pick(('r', 'a')), w.pick(('p[1]', 'b')))}",
    ]
    returned = w.pick(("r, s", "s, a", "s, s"))
    parameters, more = {"a": kind, "p": f"R.Tuple({kind}, {kind})", "b": kind}, ""
    if w.flag():
        # Nothing reads its elements, but the body may use its extent.
        parameters["c"], more = tensor_type("k"), f", {w.input(w.pick((w.rows, 3)))}"
        uses = ["k = T.int64()", 's = R.add(s, R.sum(R.ones(R.shape([k]), "float32")))']
        body += uses * w.flag()
    function = w.function(parameters, [*body, f"return {returned}"])
    for _ in range(2):
        results = w.let(f"{function}({x}, ({w.like(x)}, {w.like(x)}), {w.like(x)}{more})")
        x = w.result(f"{results}[{w.pick((0, 0, 1))}]", x.columns)
    return x


def call_at_two_sizes(w: RelaxWriter, x: Matrix) -> Matrix:
    function = w.function(
        {"a": tensor_type("m", x.columns)},
        [f"r = {w.elementwise('a', 'a')}", "return R.sum(r, axis=[0])"],
    )
    longer = w.let(f"{function}(R.concat([{x}, {w.like(x)}], axis=0))")
    return w.result(f"R.add(R.subtract({x}, {function}({x})), {longer})", x.columns)


def recursion(w: RelaxWriter, x: Matrix) -> Matrix:
    kind, count = w.type_of(x), tensor_type(dtype="int32")
    body = [
        'more = R.greater(left, R.const(0, "int32"))',
        "if more:",
        '    fewer = R.subtract(left, R.const(1, "int32"))',
        f"    r = SELF(fewer, {w.elementwise('a', 'b')}, {w.pick('ab')})",
        "else:",
        "    r = a",
        "return r",
    ]
    function = w.function({"left": count, "a": kind, "b": kind}, body, returns=kind)
    left = w.input(dtype="int32", within=(0, 3))
    return w.result(f"{function}({left}, {x}, {w.like(x)})", x.columns)


def closure(w: RelaxWriter, x: Matrix) -> Matrix:
    name, captured = w.name("inner"), w.pick((w.like(x), "a"))
    # A quoted extent in a signature declares a new symbol, unrelated to that of `main`.
    kind = w.type_of(x).replace("'n'", "n")
    w.lines += [
        "@R.function",
        f"def {name}(a: {kind}) -> {kind}:",
        f"    return {w.elementwise('a', captured)}",
    ]
    return w.result(f"{name}({name}({x}))", x.columns)


def kernel(w: RelaxWriter, x: Matrix) -> Matrix:
    """In place, it updates a value that nothing else holds."""
    name, is_in_place = w.name("kernel"), w.flag()
    statement = (
        "A[vi, vj] = A[vi, vj] * 2 + B[vi, vj]" if is_in_place else "B[vi, vj] = A[vi, vj] + 1"
    )
    attributes, outer = _BARE if w.choices.chance(0.7) else _SCHEDULED
    w.functions.append(
        _KERNEL.format(
            name=name, attributes=attributes, outer=outer, columns=x.columns, statement=statement
        )
    )
    kind = w.type_of(x).replace("'n'", "n")
    if not is_in_place:
        return w.result(f"R.call_tir(Module.{name}, ({x},), {kind})", x.columns)
    fresh = w.let(f"R.add({x}, {w.input(x.columns)})")
    return w.result(
        f"R.call_tir_inplace(Module.{name}, ({fresh}, {w.like(x)}), 0, {kind})", x.columns
    )


def two_results(w: RelaxWriter, x: Matrix) -> Matrix:
    """Of one kernel or one operator. One of them may go unread, or be an output."""
    name, kind = w.name("kernel"), w.type_of(x).replace("'n'", "n")
    if w.flag():
        first = w.pick(("A[vi, vj]", "A[vi, vj] + B[vi, vj]"))
        second = w.pick(("C[vi, vj] - B[vi, vj]", "B[vi, vj]", f"C[vi, {x.columns - 1} - vj]"))
        parts = {"first": first, "second": second}
        w.functions.append(_TWO_RESULTS.format(name=name, columns=x.columns, **parts))
        pair = w.let(f"R.call_tir(Module.{name}, ({x}, {w.like(x)}), [{kind}, {kind}])")
    else:
        pair = w.let(f"R.split(R.concat([{x}, {w.like(x)}], axis=1), 2, axis=1)")
    one, other = (w.let(f"{pair}[{w.pick((0, 1))}]") for _ in range(2))
    w.kept += [other] * w.choices.chance(0.25)
    return w.result(w.elementwise(one, other), x.columns)


def shape_as_a_value(w: RelaxWriter, x: Matrix) -> Matrix:
    """A function takes one, and gives one back beside a tensor."""
    body = [
        "k = T.int64()",
        f'r = R.add(a, R.sum(R.ones(R.shape([k + {w.pick((0, 1))}]), "float32")))',
        f"return r, R.shape([{w.pick(('k', 'k * 2', '3'))}])",
    ]
    function = w.function({"a": w.type_of(x), "s": 'R.Shape(["k"])'}, body)
    results = w.let(f"{function}({x}, R.shape([{w.pick((w.rows, 2, f'{w.rows} + 1'))}]))")
    counted = f'R.astype(R.sum(R.shape_to_tensor({w.let(f"{results}[1]")})), "float32")'
    return w.result(w.pick((f"{results}[0]", f"R.add({results}[0], {counted})")), x.columns)


def other_dtype(w: RelaxWriter, x: Matrix) -> Matrix:
    """Storage that one dtype has left may be given to another."""
    dtype = w.pick(("float16", "float64", "int8", "int32", "int64"))
    small = w.let(f'R.astype(R.clip({x}, -40.0, 40.0), "{dtype}")')
    summed = w.let(f"R.cumsum(R.sign({small}), axis=1)" if w.flag() else f"R.flip({small}, axis=1)")
    return w.result(f'R.astype({w.elementwise(small, summed)}, "float32")', x.columns)


def reshaping(w: RelaxWriter, x: Matrix) -> Matrix:
    """A reshape is a view, so its source must outlive it."""
    name = w.pick(("R.reshape", "R.memory.view"))
    flat = w.let(f"{name}({w.let(w.elementwise(x, x))}, R.shape([{w.rows} * {x.columns}]))")
    other = w.let(w.elementwise(x, w.like(x)))
    source = w.pick((flat, w.let(f"R.negative({flat})")))
    back = w.let(f"{name}({source}, R.shape([{w.rows}, {w.extent(x.columns)}]))")
    return w.result(f"R.add({back}, {other})", x.columns)


def match_cast(w: RelaxWriter, x: Matrix) -> Matrix:
    symbol = w.name("m")
    w.lines.append(f"{symbol} = T.int64()")
    cast = w.let(f'R.match_cast({x}, R.Tensor(({symbol}, {x.columns}), "float32"))')
    summed = w.let(f'R.sum(R.add({cast}, R.ones(R.shape([{symbol}, 1]), "float32")), axis=[0])')
    return w.result(f"R.subtract({x}, {summed})", x.columns)


def assertion(w: RelaxWriter, x: Matrix) -> Matrix:
    w.is_pure = False
    w.let(f'R.assert_op(R.greater_equal(R.sum(R.abs({x})), R.const(0, "float32")))')
    return x


def rare_operator(w: RelaxWriter, x: Matrix) -> Matrix:
    """Those with no row in the operator table."""
    shape, columns = f"R.shape([{w.extent(w.rows)}, {w.extent(x.columns)}])", x.columns
    scale, zero = 'R.const(0.5, "float32")', 'R.const(1, "int8")'
    forms: tuple[Callable[[], str], ...] = (
        lambda: f"R.ewise_fma({x}, {w.like(x)}, {w.like(x)})",
        lambda: f'R.add({x}, R.{w.pick(("zeros", "ones"))}({shape}, "float32"))',
        lambda: f"R.add({x}, R.full({shape}, {w.constant()}))",
        lambda: f"R.add({x}, R.full_like({x}, {w.constant()}))",
        lambda: f'R.add({x}, R.eye({w.rows}, {columns}, {w.pick((0, 1, -1))}, "float32"))',
        lambda: f'R.add({x}, R.arange(0, {2 * columns}, 2, "float32"))',
        lambda: f"R.add({x}, R.collapse_sum_like({x}, {w.input(1, columns)}))",
        lambda: f'R.add({x}, R.astype(R.size({x}), "float32"))',
        lambda: f'R.add({x}, R.astype(R.sum(R.shape_to_tensor(R.shape_of({x}))), "float32"))',
        lambda: f"R.dequantize(R.quantize({x}, {scale}, {zero}), {scale}, {zero})",
        lambda: f"R.add({x}, R.nn.cross_entropy_with_logits({x}, {w.like(x)}))",
        lambda: f"R.{w.pick(('reshape', 'broadcast_to'))}({x}, {shape})",
        lambda: f"R.{w.pick(('grad.no_grad', 'memory.ensure_zero_offset'))}({x})",
    )
    return w.result(w.pick(forms)(), columns)


SEGMENTS: tuple[Segment, ...] = (
    *(branch, branch, tuples, call, call_at_two_sizes, recursion, closure, kernel, kernel),
    *(two_results, two_results, shape_as_a_value, other_dtype),
    *(reshaping, reshaping, match_cast, assertion, rare_operator, rare_operator, *[plain] * 5),
)


@family
def control_flow_cases(choices: Choices, plan: Plan) -> Case:
    w = RelaxWriter(choices, symbolic=choices.chance(0.6))
    segments = [choices.pick(SEGMENTS) for _ in range(choices.between(2, 4))]
    for segment in segments:
        x = w.values[-1] if choices.chance(0.8) else choices.pick(w.values)
        w.add(segment, x, twins=0.1)
    # No pipeline lifts a local function by itself.
    passes = ["relax.transform.LambdaLift()"] * (closure in segments)
    passes += choices.shuffled(PASSES)[: choices.pick((0, 0, 1, 2))]
    bound = 'R.func_attr({"tir_var_upper_bound": {"n": 40}})' * (w.rows == "n" and choices.flag())
    case = w.case(passes, bound)
    if not choices.chance(_CAPTURED):
        return case
    # The first call at a size captures a graph, and only a later one replays it.
    return case.but(reruns=(*case.reruns, {}, *case.reruns)).built_with(config={CUDA_GRAPHS: True})
