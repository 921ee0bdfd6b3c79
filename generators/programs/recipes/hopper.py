"""TIRx kernels for Hopper and Blackwell: TMA pipelines, `wgmma`, clusters and tensor memory."""

import textwrap
from collections.abc import Callable

import numpy as np

from generators import dtypes
from generators.arithmetic import require
from generators.handling import Handling
from generators.programs.recipes.recipe import Inputs, Made, Recipe, updating

_ORIGIN = "TIRx"
_KERNEL = """\
from tvm.script.tirx import tile as Tx
from tvm.tirx.cuda.tile_primitive.tma_utils import mma_shared_layout
from tvm.tirx.layout import S, TCol, TileLayout, TLane, tid_in_wg


@T.prim_func
def main({parameters}):
    T.device_entry()
{body}

mod = tvm.IRModule({{"main": main}})
"""
_SPANS = {"packed": 16, "32B": 32, "64B": 64, "128B": 128}
_MOST_SHARED = 40 << 10
_START = """\
full = T.alloc_buffer(({stages},), "uint64", scope="shared")
if t == 0:
    for s in range({stages}):
        T.ptx.mbarrier.init.shared.b64(full.ptr_to([s]), T.uint32(1))
T.ptx.fence.proxy.async_.shared__cta()
T.cuda.cta_sync()
"""
_EXPECT = "T.ptx.mbarrier.arrive.expect_tx.shared.b64(full.ptr_to([{}]), T.uint32({}))"


def _item(dtype: str) -> int:
    return dtypes.numpy_dtype(dtype).itemsize


def _tile(name: str, shape: tuple[int, ...], dtype: str, layout: str) -> str:
    """Dense, with a gap after each row, or as the tensor cores want it."""
    *leading, rows, columns = shape
    pitch = columns + 16 // _item(dtype) * (layout == "gapped")
    require(np.prod([*leading, rows, pitch]) * _item(dtype) <= _MOST_SHARED // 2, "it is too large")
    text = f"TileLayout(S[{shape} : {(*[rows * pitch] * len(leading), pitch, 1)}])"
    if layout in _SPANS:
        require(
            not (rows % 8 or columns * _item(dtype) % _SPANS[layout]), "it is not of whole atoms"
        )
        text = f"mma_shared_layout({dtype!r}, {[*_SPANS].index(layout)}, {shape})"
    return f'{name} = T.alloc_buffer({shape}, {dtype!r}, scope="shared", align=1024, layout={text})'


def _kernel(
    d: Inputs, body: str, compute: Callable[..., dict[int, np.ndarray]], least_arch: int = 90
) -> Made:
    parameters = ", ".join(f"{t.name}: T.Buffer({t.shape}, {t.dtype!r})" for t in d.made)
    source = _KERNEL.format(parameters=parameters, body=textwrap.indent(body, "    "))
    obstacle = "it needs the tensor memory of sm_100" * (least_arch == 100)
    handling = Handling(options={"tir_pipeline": '"tirx"'}, obstacle=obstacle)
    return Made(source, updating(compute, d), "in-place", handling, least_arch, is_exact=True)


_STORES = {
    "threads": "Tx.cta.copy({to}, {tile})",
    "elements": """\
for n in range(t, {size}, {threads}):
    x0[{first} + n // {columns}, n % {columns}] = \
tile[i % {stages}, n // {columns}, n % {columns}]""",
    **{
        name: f"""\
if t == 0:
    Tx.copy_async({{to}}, {{tile}}, dispatch={{dispatch!r}}{option})
    T.ptx.cp.async_.bulk.commit_group()
    T.ptx.cp.async_.bulk.wait_group(0)"""
        for name, option in (("tma", ""), ("added", ', use_tma_reduce="add"'))
    },
}


def _pipeline(
    d: Inputs,
    rows: int,
    columns: int,
    dtype: str,
    layout: str,
    stages: int,
    turns: int,
    blocks: int,
    margin: int,
    dispatch: str,
    store: str,
) -> Made:
    """Each block passes its tiles through a ring of stages, which TMA fills ahead of their use."""
    size, offset = rows * columns * _item(dtype), margin * 16 // _item(dtype)
    require(not (columns * _item(dtype) % 16 or size % 128), "TMA cannot align it")
    require(store != "added" or dtype in ("float32", "float16"), "TMA cannot add these")
    d.tensor((blocks * turns * rows, columns), dtype)
    d.tensor((blocks * turns * rows + margin, columns + offset), dtype, (0, 100))

    def fill(turn: str) -> str:
        first = f"(b * {turns} + {turn}) * {rows} + {margin}"
        source = f"x1[{first}:{first} + {rows}, {offset}:{offset + columns}]"
        stage = f"({turn}) % {stages}"
        return f"""\
if t == 0:
    if {turn} < {turns}:
        Tx.copy_async(tile[{stage}, :, :], {source}, {dispatch=}, mbar=full.ptr_to([{stage}]))
        {_EXPECT.format(stage, size)}"""

    first, tile = f"(b * {turns} + i) * {rows}", f"tile[i % {stages}, :, :]"
    stored = _STORES[store].format(
        to=f"x0[{first}:{first} + {rows}, :]",
        tile=tile,
        first=first,
        threads=64,
        size=rows * columns,
        columns=columns,
        stages=stages,
        dispatch=dispatch,
    )
    body = f"""\
b = T.cta_id([{blocks}])
t = T.thread_id([64])
{_tile("tile", (stages, rows, columns), dtype, layout)}
{_START.format(stages=stages)}\
for i in range({stages}):
{textwrap.indent(fill("i"), "    ")}
for i in range({turns}):
    T.cuda.mbarrier_wait(full.ptr_to([i % {stages}]), i // {stages} % 2)
{textwrap.indent(stored, "    ")}
    T.cuda.cta_sync()
{textwrap.indent(fill(f"i + {stages}"), "    ")}
"""
    return _kernel(d, body, lambda y, x: {0: x[margin:, offset:] + y * (store == "added")})


def _through_a_layout(
    d: Inputs, rows: int, columns: int, dtype: str, layout: str, threads: int, parts: int
) -> Made:
    """Threads fill a tile in parts, and empty it whole."""
    require(rows % parts == 0, "the parts are uneven")
    for _ in range(2):
        d.tensor((rows, columns), dtype, (0, 100))
    part = f"p * {rows // parts}:(p + 1) * {rows // parts}, :"
    body = f"""\
T.cta_id([1])
T.thread_id([{threads}])
{_tile("tile", (rows, columns), dtype, layout)}
for p in T.unroll({parts}):
    Tx.cta.copy(tile[{part}], x1[{part}])
T.cuda.cta_sync()
Tx.cta.copy(x0, tile)
"""
    return _kernel(d, body, lambda y, x: {0: x}, least_arch=0)


def _operands(
    d: Inputs, rows: int, columns: int, depth: int, dtype: str, layout: str, by: str
) -> str:
    """The tiles `a` and `b` of a product, ready for the tensor cores."""
    d.tensor((rows, columns), "float32")
    for extent in rows, columns:
        d.tensor((extent, depth), dtype)
    by_tma = f"""\
if t == 0:
    Tx.copy_async(a[:, :], x1[:, :], dispatch="tma_auto", mbar=full.ptr_to([0]))
    Tx.copy_async(b[:, :], x2[:, :], dispatch="tma_auto", mbar=full.ptr_to([0]))
    {_EXPECT.format(0, (rows + columns) * depth * _item(dtype))}
T.cuda.mbarrier_wait(full.ptr_to([0]), 0)
"""
    by_threads = "Tx.cta.copy(a, x1)\nTx.cta.copy(b, x2)\nT.ptx.fence.proxy.async_.shared__cta()\n"
    return f"""\
T.cta_id([1])
t = T.thread_id([128])
{_tile("a", (rows, depth), dtype, layout)}
{_tile("b", (columns, depth), dtype, layout)}
{_START.format(stages=2)}{by_tma if by == "tma" else by_threads}\
T.cuda.cta_sync()
"""


def _wgmma(
    d: Inputs, columns: int, depth: int, dtype: str, layout: str, by: str, adds: bool
) -> Made:
    """The descriptors are worked out from the PTX ISA, and the layouts are TVM's."""
    start, span, item = (
        _operands(d, 64, columns, depth, dtype, layout, by),
        _SPANS[layout],
        _item(dtype),
    )
    kind, step = {"float16": "f16", "bfloat16": "bf16", "float32": "tf32"}[dtype], 32 // item
    sums = [f"c[{n}]" for n in range(columns // 2)]
    place = "t // 32 * 16 + t % 32 // 4 + n % 4 // 2 * 8, n // 4 * 8 + t % 4 * 2 + n % 2"

    def described(name: str, rows: int) -> str:
        skipped = f"k * 32 // {span} * {rows * span // item} + k * 32 % {span} // {item}"
        address = f"T.ptr_byte_offset({name}.data, ({skipped}) * {item}, {dtype!r})"
        offsets = f"{rows}, {span // 2}, {[*_SPANS].index(layout)}"
        return (
            f"T.cuda.wgmma.encode_matrix_descriptor(T.address_of(of_{name}), {address}, {offsets})"
        )

    body = f"""\
{start}\
c = T.alloc_buffer(({columns // 2},), "float32", scope="local")
of_a: T.uint64
of_b: T.uint64
for n in T.unroll({columns // 2}):
    c[n] = x0[{place}]
    T.cuda.wgmma.noop_barrier(c[n])
T.ptx.wgmma.fence.sync.aligned()
for k in T.unroll({depth // step}):
    {described("a", 64)}
    {described("b", columns)}
    T.ptx["wgmma.mma_async.sync.aligned.m64n{columns}k{step}.f32.{kind}.{kind}"](
        {", ".join(sums)}, of_a, of_b, k + {int(adds)} > 0, 1, 1{", 0, 0" * (item == 2)}
    )
T.ptx.wgmma.commit_group.sync.aligned()
T.ptx.wgmma.wait_group.sync.aligned(0)
for n in T.unroll({columns // 2}):
    T.cuda.wgmma.noop_barrier(c[n])
    x0[{place}] = c[n]
"""
    return _kernel(d, body, lambda c, a, b: {0: a @ b.T + c * adds})


def _tensor_memory(d: Inputs, columns: int, depth: int, dtype: str, layout: str, by: str) -> Made:
    start, width = _operands(d, 128, columns, depth, dtype, layout, by), max(columns, 32)
    tile = f"(128, {columns})"
    body = f"""\
w = T.warp_id([4])
T.warpgroup_id([1])
T.thread_id_in_wg([128])
{start}\
address = T.alloc_buffer((1,), "uint32", scope="shared")
if w == 0:
    T.ptx.tcgen05.alloc.cta_group__1.sync.aligned.shared__cta.b32(address.ptr_to([0]), \
T.uint32({width}))
T.cuda.cta_sync()
c = T.decl_buffer(
    {tile}, "float32", scope="tmem", allocated_addr=address[0],
    layout=TileLayout(S[{tile} : (1 @ TLane, 1 @ TCol)]),
)
if t == 0:
    Tx.gemm_async(c[:, :], a[:, :], b[:, :], dispatch="tcgen05")
    T.ptx.tcgen05.commit.cta_group__1.mbarrier__arrive__one.shared__cluster.b64(full.ptr_to([1]))
T.cuda.mbarrier_wait(full.ptr_to([1]), 0)
T.ptx.tcgen05.fence__after_thread_sync()
own = T.alloc_local({columns}, dtype="float32")
rows = own.view(128, {columns}, layout=TileLayout(S[{tile} : (1 @ tid_in_wg, 1)]))
Tx.wg.copy_async(rows[:, :], c[:, :])
T.ptx.tcgen05.wait__ld.sync.aligned()
Tx.copy(x0[t, :], own[:])
T.cuda.cta_sync()
if w == 0:
    T.ptx.tcgen05.relinquish_alloc_permit.cta_group__1.sync.aligned()
    T.ptx.tcgen05.dealloc.cta_group__1.sync.aligned.b32(address[0], T.uint32({width}))
"""
    return _kernel(d, body, lambda c, a, b: {0: a @ b.T}, least_arch=100)


def _cluster(
    d: Inputs, rows: int, columns: int, dtype: str, layout: str, size: int, clusters: int, way: str
) -> Made:
    """Each block gets the tile of the one before it, or they all get that of the first."""
    size_in_bytes = rows * columns * _item(dtype)
    require(columns * _item(dtype) % 16 == 0, "a bulk copy cannot align it")
    require((way, layout) != ("multicast", "gapped"), "TMA leaves no gaps")
    for _ in range(2):
        d.tensor((clusters * size, rows, columns), dtype, (0, 100))
    ways = {
        "handed on": f"""\
Tx.cta.copy(own, x1[b, :, :])
T.ptx.fence.proxy.async_.shared__cta()
T.cuda.cta_sync()
if t == 0:
    Tx.copy_async(got[:, :], own[:, :], dispatch="dsmem", mbar=full.ptr_to([0]), \
remote_cta_id=(rank + 1) % {size})
""",
        "multicast": f"""\
if rank == 0:
    if t == 0:
        Tx.copy_async(got[:, :], x1[b, :, :], dispatch="tma_auto", mbar=full.ptr_to([0]), \
cta_mask={2**size - 1})
""",
    }
    body = f"""\
rank = T.cta_id_in_cluster([{size}])
b = T.cta_id([{clusters * size}])
t = T.thread_id([32])
{_tile("own", (rows, columns), dtype, layout)}
{_tile("got", (rows, columns), dtype, layout)}
{_START.format(stages=1)}\
T.ptx.fence.mbarrier_init.release.cluster()
T.cuda.cluster_sync()
{ways[way]}\
if t == 0:
    {_EXPECT.format(0, size_in_bytes)}
T.cuda.mbarrier_wait(full.ptr_to([0]), 0)
Tx.cta.copy(x0[b, :, :], got)
T.cuda.cluster_sync()
"""
    ranks = (np.arange(size) - 1) % size * (way == "handed on")
    sources = (size * np.arange(clusters)[:, None] + ranks).ravel()
    return _kernel(d, body, lambda y, x: {0: x[sources]})


_TILE = {
    "rows": (8, 1, 4, 16, 24, 64),
    "columns": (32, 4, 8, 16, 48, 64, 128, 320),
    "dtype": ("float32", "float16", "bfloat16", "uint8", "float64"),
    "layout": ("dense", "gapped", *_SPANS),
}
_PRODUCT = {
    "columns": (8, 16, 24, 32, 64),
    "depth": (32, 16, 64, 128),
    "dtype": ("float16", "bfloat16", "float32"),
    "layout": (*_SPANS,),
    "by": ("threads", "tma"),
}
RECIPES = {
    "tma pipeline": Recipe(
        _ORIGIN,
        {
            **_TILE,
            "layout": ("dense", *_SPANS),
            "stages": (1, 2, 3),
            "turns": (1, 2, 5),
            "blocks": (1, 3),
            "margin": (0, 1, 3),
            "dispatch": ("tma_auto", "tma_explicit"),
            "store": (*_STORES,),
        },
        _pipeline,
    ),
    "tile layout": Recipe(
        _ORIGIN, {**_TILE, "threads": (32, 64, 96), "parts": (1, 2, 4)}, _through_a_layout
    ),
    "wgmma": Recipe(_ORIGIN, {**_PRODUCT, "adds": (False, True)}, _wgmma),
    "cluster copy": Recipe(
        _ORIGIN,
        {**_TILE, "size": (2, 4), "clusters": (1, 2), "way": ("handed on", "multicast")},
        _cluster,
    ),
    "tcgen05": Recipe(
        _ORIGIN,
        _PRODUCT | {"columns": (32, 16, 64), "dtype": ("float16", "bfloat16")},
        _tensor_memory,
    ),
}
