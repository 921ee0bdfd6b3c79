# crash in asm._elem_bytes: AssertionError: non-byte element dtype: DTYPE, on wmma(types=int4 int32, trans_b=True, turns=2, stages=1, asynchronous=True)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# This bug shows on sm_80, sm_86, sm_89, sm_90, and not on sm_75.
import argparse
import os
import pathlib
import re
import signal
import sys
import traceback

PASS, THIS_BUG, CANNOT_TELL = 0, 1, 125
HERE = pathlib.Path(__file__).parent
SEEN_ON = 'sm_80'
SHOWS_ON = ['sm_80', 'sm_86', 'sm_89', 'sm_90']
NEEDS = 'This bug shows on sm_80, sm_86, sm_89, sm_90, and not on sm_75.'

parser = argparse.ArgumentParser()
parser.add_argument("--arch", metavar="sm_XX", help="default: the card's, or else " + SEEN_ON)
ASKED = parser.parse_args().arch
if ASKED and not re.fullmatch(r"sm_\d{2,3}[a-z]?", ASKED):
    parser.error(f"{ASKED} is not an architecture such as sm_80")


def leave(status):
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def give_up(why):
    print(why)
    leave(CANNOT_TELL)


# A signal would end the whole bisection, so the work is done in a child.
if child := os.fork():
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    leave(status if status >= 0 else CANNOT_TELL)
signal.alarm(300)

try:
    import numpy as np
    import tvm
    from tvm import relax, s_tir, tirx
    from tvm.s_tir import dlight as dl
    from tvm.script import ir as I, relax as R, tirx as T

    CARD = "sm_" + tvm.cuda().compute_version.replace(".", "") if tvm.cuda().exist else None
    ARCH = ASKED or CARD or SEEN_ON
    if ARCH not in SHOWS_ON and not ASKED:
        print(NEEDS, "It needs no card.")
        ARCH = SEEN_ON
    print(f"Building for {ARCH}.", flush=True)

    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm import te
    from tvm.s_tir.tensor_intrin import cuda as intrinsics

    a, b = te.placeholder((16, 64), 'int4', "A"), te.placeholder((16, 64), 'int4', "B")
    r = te.reduce_axis((0, 64))
    c = te.compute(
        (16, 16),
        lambda i, j: te.sum(a[i, r].astype('int32') * b[j, r].astype('int32'), r),
        "C",
    )
    sch = s_tir.Schedule(te.create_prim_func([a, b, c]))
    product = sch.get_sblock("C")
    i, j, k = sch.get_loops(product)
    block, warp, i0, i = sch.split(i, [None, 1, 1, 8])
    j0, j = sch.split(j, [None, 8])
    k0, k1, k = sch.split(k, [None, 1, 32])
    sch.reorder(block, warp, k0, k1, i0, j0, i, j, k)
    sch.bind(block, "blockIdx.x")
    sch.bind(warp, "threadIdx.y")


    def spread(copy):
        _, y, x, vector = sch.split(sch.fuse(*sch.get_loops(copy)[-2:]), [None, 1, 32, 8])
        sch.bind(y, "threadIdx.y")
        sch.bind(x, "threadIdx.x")
        sch.vectorize(vector)


    def tile(copy, height, width):
        rows, columns = sch.get_loops(copy)[-2:]
        (r0, r1), (c0, c1) = sch.split(rows, [None, height]), sch.split(columns, [None, width])
        sch.reorder(r0, c0, r1, c1)
        return r1


    names, scopes, shapes = {'init': 'wmma_fill_8x8x32_s32', 'load_a': 'wmma_load_8x8x32_s4_a_shared', 'load_b': 'wmma_load_8x8x32_s4_b_trans_shared', 'compute': 'wmma_sync_8x8x32_s4s4s32_trans', 'store': 'wmma_store_8x8x32_s32_global'}, ['wmma.matrix_a', 'wmma.matrix_b', 'wmma.accumulator'], [(8, 32), (8, 32), (8, 8)]
    copies = {}
    for operand, name in enumerate(("load_a", "load_b")):
        fetch = sch.cache_read(product, operand, 'shared')
        sch.compute_at(fetch, k0)
        spread(fetch)
        
        copies[name] = sch.cache_read(product, operand, scopes[operand])
        sch.compute_at(copies[name], k1)
    staged = [sch.cache_write(product, 0, 'global') for _ in range('global' != "global")]
    copies["store"] = sch.cache_write(product, 0, scopes[2])
    for copy in (copies["store"], *staged):
        sch.reverse_compute_at(copy, warp)
    for copy in staged:
        sch.bind(sch.split(sch.fuse(*sch.get_loops(copy)[-2:]), [None, 32])[1], "threadIdx.x")
    fill = sch.decompose_reduction(product, k0)
    loops = {name: tile(copy, *shape) for (name, copy), shape in zip(copies.items(), shapes)}
    loops |= {"init": sch.get_loops(fill)[-2], "compute": sch.get_loops(product)[-3]}
    for name, loop in loops.items():
        sch.tensorize(loop, names[name])
    sch.annotate(k0, "software_pipeline_stage", [0, 0, 1])
    sch.annotate(k0, "software_pipeline_order", [0, 1, 2])
    sch.annotate(k0, "software_pipeline_async_stages", [0])
    mod = sch.mod

    with target, tvm.transform.PassContext(opt_level=3, config={'tirx.use_async_copy': True}):
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)AssertionError: non\\-byte element dtype:', report):
        leave(THIS_BUG)
    give_up("It fails in another way." + " " + NEEDS)
if ARCH not in SHOWS_ON:
    give_up(f"It passes on {ARCH}, which says nothing. {NEEDS}")
print("pass")
leave(PASS)
