"""Schedules matrix products with TVM's own mma intrinsics and pipelined asynchronous copies.

    TVM_FUZZ_ARCH=sm_89 python -m fuzz.devices.sim benchmarks/tensor_cores.py

It exits with 1 unless each equals numpy's. TVM's intrinsics take too long to import for a test.
"""

import sys

import numpy as np
import tvm
from tvm import s_tir, te
from tvm.s_tir.tensor_intrin import cuda as intrinsics

M, N, K = 64, 32, 256
# The operands' dtype, the result's, and the depth of one mma.
TYPES = [
    ("float16", "float32", 16),
    ("float16", "float16", 16),
    ("int8", "int32", 32),
    ("float8_e4m3fn", "float32", 32),
]


def scheduled(narrow, wide, depth):
    a, b = te.placeholder((M, K), narrow, "A"), te.placeholder((N, K), narrow, "B")
    r = te.reduce_axis((0, K))
    c = te.compute((M, N), lambda i, j: te.sum(a[i, r].astype(wide) * b[j, r].astype(wide), r), "C")
    sch = s_tir.Schedule(te.create_prim_func([a, b, c]))
    names = intrinsics.get_mma_intrin_group("shared", "global", narrow, wide, False, True)
    product = sch.get_sblock("C")
    i, j, k = sch.get_loops(product)
    block, warp, i = sch.split(i, [None, 2, 16])
    j0, j = sch.split(j, [None, 16])
    k0, k1, k = sch.split(k, [None, 2, depth])
    sch.reorder(block, warp, k0, k1, j0, i, j, k)
    sch.bind(block, "blockIdx.x")
    sch.bind(warp, "threadIdx.y")

    for operand in (0, 1):
        fetch = sch.cache_read(product, operand, "shared")
        sch.compute_at(fetch, k0)
        _, y, x, vector = sch.split(sch.fuse(*sch.get_loops(fetch)[-2:]), [None, 2, 32, depth // 2])
        sch.bind(y, "threadIdx.y")
        sch.bind(x, "threadIdx.x")
        sch.vectorize(vector)
    tiles = {}
    for operand, name in enumerate(("load_a", "load_b")):
        tiles[names[name]] = load = sch.cache_read(product, operand, "warp")
        sch.compute_at(load, k1)
    store = sch.cache_write(product, 0, "warp")
    sch.reverse_compute_at(store, warp)
    fill = sch.decompose_reduction(product, k0)

    def tile(block, buffer, width):
        layout = getattr(intrinsics, f"shared_16x{width}_to_ldmatrix_32x{width // 2}_layout")
        rows, columns = sch.get_loops(block)[-2:]
        (r0, r1), (c0, c1) = sch.split(rows, [None, 16]), sch.split(columns, [None, width])
        sch.reorder(r0, c0, r1, c1)
        sch.transform_layout(
            block, (buffer, 0), lambda i, j: (i // 16, j // width, *layout(i % 16, j % width))
        )
        return r1

    loops = {name: tile(load, "write", depth) for name, load in tiles.items()}
    loops[names["store"].removesuffix("simple_")] = tile(store, "read", 16)
    loops[names["init"]] = sch.get_loops(fill)[-2]
    loops[names["compute"]] = sch.get_loops(product)[-3]
    for name, loop in loops.items():
        sch.tensorize(loop, name)
    sch.annotate(k0, "software_pipeline_stage", [0, 0, 2])
    sch.annotate(k0, "software_pipeline_order", [0, 1, 2])
    sch.annotate(k0, "software_pipeline_async_stages", [0])
    return sch.mod


def is_right(narrow, wide, depth):
    with tvm.transform.PassContext(config={"tirx.use_async_copy": True}):
        module = tvm.tirx.build(scheduled(narrow, wide, depth), "cuda")
    source = module.imports[0].inspect_source("cuda")
    print(*(name for name in ("mma.sync", "ldmatrix", "cp.async") if name in source), end=": ")
    a, b = (np.random.default_rng(rows).integers(-2, 3, (rows, K)) for rows in (M, N))
    arrays = a.astype(narrow), b.astype(narrow), np.zeros((M, N), wide)
    tensors = [tvm.runtime.tensor(array, tvm.cuda()) for array in arrays]
    module(*tensors)
    return np.array_equal(tensors[2].numpy(), a @ b.T)


def main():
    results = []
    for row in TYPES:
        results.append(is_right(*row))
        print(f"{row[0]} to {row[1]} is {'right' if results[-1] else 'WRONG'}")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
