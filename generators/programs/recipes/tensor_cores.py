"""A matrix product on tensor cores, by each of TVM's groups of intrinsics."""

import numpy as np

from generators.arithmetic import require
from generators.handling import Handling
from generators.programs.recipes.recipe import Inputs, Made, Options, Recipe, updating

# By the operands' dtype: their name in a wmma intrinsic, the depth of an mma, and its oldest card.
_OPERANDS = {
    "float16": ("f16", 16, 80),
    "int8": ("s8", 32, 80),
    "float8_e4m3fn": ("", 32, 89),
    "float8_e5m2": ("", 32, 89),
    "int4": ("s4", 32, 0),
}
_TYPES = (
    "float16 float32",
    "float16 float16",
    "int8 int32",
    "float8_e4m3fn float32",
    "float8_e5m2 float32",
    "int4 int32",
)
_SCHEDULE = """\
from tvm import te
from tvm.s_tir.tensor_intrin import cuda as intrinsics

a, b = te.placeholder({a_shape}, {narrow!r}, "A"), te.placeholder({b_shape}, {narrow!r}, "B")
r = te.reduce_axis((0, {depth}))
c = te.compute(
    {c_shape},
    lambda i, j: te.sum(a[{a_index}].astype({wide!r}) * b[{b_index}].astype({wide!r}), r),
    "C",
)
sch = s_tir.Schedule(te.create_prim_func([a, b, c]))
product = sch.get_sblock("C")
i, j, k = sch.get_loops(product)
block, warp, i0, i = sch.split(i, [None, {warps}, {tiles}, {side}])
j0, j = sch.split(j, [None, {side}])
k0, k1, k = sch.split(k, [None, {steps}, {step}])
sch.reorder(block, warp, k0, k1, i0, j0, i, j, k)
sch.bind(block, "blockIdx.x")
sch.bind(warp, "threadIdx.y")


def spread(copy):
    _, y, x, vector = sch.split(sch.fuse(*sch.get_loops(copy)[-2:]), [None, {warps}, 32, {lanes}])
    sch.bind(y, "threadIdx.y")
    sch.bind(x, "threadIdx.x")
    sch.vectorize(vector)


def tile(copy, height, width):
    rows, columns = sch.get_loops(copy)[-2:]
    (r0, r1), (c0, c1) = sch.split(rows, [None, height]), sch.split(columns, [None, width])
    sch.reorder(r0, c0, r1, c1)
    return r1


names, scopes, shapes = {names}, {scopes}, {tile_shapes}
copies = {{}}
for operand, name in enumerate(("load_a", "load_b")):
    fetch = sch.cache_read(product, operand, {load!r})
    sch.compute_at(fetch, k0)
    spread(fetch)
    {fetch_options}
    copies[name] = sch.cache_read(product, operand, scopes[operand])
    sch.compute_at(copies[name], k1)
staged = [sch.cache_write(product, 0, {store!r}) for _ in range({store!r} != "global")]
copies["store"] = sch.cache_write(product, 0, scopes[2])
for copy in (copies["store"], *staged):
    sch.reverse_compute_at(copy, warp)
for copy in staged:
    sch.bind(sch.split(sch.fuse(*sch.get_loops(copy)[-2:]), [None, 32])[1], "threadIdx.x")
fill = sch.decompose_reduction(product, k0)
loops = {{name: tile(copy, *shape) for (name, copy), shape in zip(copies.items(), shapes)}}
{layouts}loops |= {{"init": sch.get_loops(fill)[-2], "compute": sch.get_loops(product)[-3]}}
for name, loop in loops.items():
    sch.tensorize(loop, names[name])
{pipeline}mod = sch.mod
"""
_WARP_LAYOUTS = """\
for (name, copy), (h, w) in zip(copies.items(), shapes):
    layout = getattr(intrinsics, f"shared_{h}x{w}_to_ldmatrix_32x{h * w // 32}_layout")
    buffer = ("read" if name == "store" else "write", 0)
    sch.transform_layout(copy, buffer, lambda i, j: (i // h, j // w, *layout(i % h, j % w)))
"""
_PIPELINE = """\
sch.annotate(k0, "software_pipeline_stage", [0, 0, {}])
sch.annotate(k0, "software_pipeline_order", [0, 1, 2])
"""
_ASYNC = 'sch.annotate(k0, "software_pipeline_async_stages", [0])\n'
_FETCH_OPTIONS = {
    "plain": "",
    "aligned": "sch.storage_align(fetch, 0, -2, 32, 16)",
    "double buffer": 'sch.annotate(fetch, "double_buffer_scope", 0)',
}


def _int4_names(load: str, store: str, trans_b: bool) -> str:
    """TVM has no group for these."""
    require(trans_b, "int4 needs a transposed B")
    load, store = load.replace(".", "_"), store.replace(".", "_")
    names = {
        "init": "wmma_fill_8x8x32_s32",
        "load_a": f"wmma_load_8x8x32_s4_a_{load}",
        "load_b": f"wmma_load_8x8x32_s4_b_trans_{load}",
        "compute": "wmma_sync_8x8x32_s4s4s32_trans",
        "store": f"wmma_store_8x8x32_s32_{store}",
    }
    return repr(names)


def _wmma_names(narrow: str, wide: str, load: str, store: str, trans_b: bool) -> str:
    require(_OPERANDS[narrow][0], "wmma has no such operands")
    return f"intrinsics.get_wmma_intrin_group({load!r}, {store!r}, {narrow!r}, {wide!r}, {trans_b})"


def _mma_names(narrow: str, wide: str, load: str, store: str, trans_a: bool, trans_b: bool) -> str:
    is_half = narrow == "float16"
    require(is_half or not (trans_a or load != "shared"), "only float16 has these loads")
    require(store == "global" or (store == "shared.dyn" and wide != "int32"), "no such store")
    # A store to shared memory has a second form, which is the only one for float16.
    is_simple = store != "global" and (wide == "float16" or trans_b)
    group = f"{load!r}, {store!r}, {narrow!r}, {wide!r}, {trans_a}, {trans_b}"
    return f"intrinsics.get_mma_intrin_group({group}, not_use_mma_store_intrinic={is_simple})"


def _product(
    d: Inputs,
    api: str,
    types: str,
    trans_a: bool,
    trans_b: bool,
    load: str,
    store: str,
    fetch: str,
    warps: int,
    tiles: int,
    steps: int,
    turns: int,
    columns: int,
    stages: int,
    asynchronous: bool,
) -> Made:
    narrow, wide = types.split()
    _, step, least_arch = _OPERANDS[narrow]
    require(stages or not asynchronous, "only a pipeline has asynchronous stages")
    require(
        not stages or (fetch != "double buffer" and turns > stages), "the pipeline does not fit"
    )
    require(api == "mma" or not trans_a, "no wmma intrinsic multiplies a transposed A")
    # A word of int4 is copied whole.
    side, lanes = (8, 8) if narrow == "int4" else (16, 4)
    if narrow == "int4":
        require(api == "wmma" and fetch != "aligned", "int4 has only plain wmma")
        names, least_arch = _int4_names(load, store, trans_b), 80 * asynchronous
    elif api == "wmma":
        names = _wmma_names(narrow, wide, load, store, trans_b)
        step, least_arch = 16, 80 * asynchronous
    else:
        names = _mma_names(narrow, wide, load, store, trans_a, trans_b)
    rows, depth = 2 * warps * tiles * side, turns * steps * step
    a, b = (-1 if trans_a else 1), (-1 if trans_b else 1)
    # The sums of such terms are small whole numbers, which every accumulator holds.
    d.tensor((rows, depth)[::a], narrow, (-1, 1))
    d.tensor((depth, columns)[::b], narrow, (-1, 1))
    d.output((rows, columns), wide)
    source = _SCHEDULE.format(
        a_shape=(rows, depth)[::a],
        b_shape=(depth, columns)[::b],
        c_shape=(rows, columns),
        a_index=", ".join("ir"[::a]),
        b_index=", ".join("rj"[::b]),
        narrow=narrow,
        wide=wide,
        depth=depth,
        warps=warps,
        tiles=tiles,
        steps=steps,
        step=step,
        names=names,
        load=load,
        store=store,
        fetch_options=_FETCH_OPTIONS[fetch],
        scopes=["wmma.matrix_a", "wmma.matrix_b", "wmma.accumulator"]
        if api == "wmma"
        else ["warp"] * 3,
        tile_shapes=[(side, step)[::a], (step, side)[::b], (side, side)],
        side=side,
        lanes=lanes,
        layouts=_WARP_LAYOUTS * (api == "mma"),
        pipeline=_PIPELINE.format(stages) * bool(stages) + _ASYNC * asynchronous,
    )

    def compute(x: np.ndarray, y: np.ndarray, _: np.ndarray) -> dict[int, np.ndarray]:
        return {2: np.einsum(f"{'ir'[::a]},{'rj'[::b]}->ij", x.astype(float), y.astype(float))}

    handling = Handling(config={"tirx.use_async_copy": True} if asynchronous else {})
    return Made(
        source, updating(compute, d), handling=handling, least_arch=least_arch, is_exact=True
    )


_FLAG = (False, True)
_OPTIONS: Options = {
    "types": _TYPES,
    "trans_a": _FLAG,
    "trans_b": _FLAG,
    "load": ("shared", "shared.dyn"),
    "store": ("global", "shared.dyn", "shared"),
    "fetch": tuple(_FETCH_OPTIONS),
    "warps": (1, 2),
    "tiles": (1, 2),
    "steps": (1, 2),
    "turns": (1, 2, 3, 4),
    "columns": (16, 32),
    "stages": (0, 1, 2),
    "asynchronous": _FLAG,
}
RECIPES = {
    api: Recipe("schedule", {"api": (api,), **_OPTIONS}, _product) for api in ("wmma", "mma")
}
