# crash in asm.codegen_cuda_wgmma_noop_barrier: AttributeError: 'TensorLoad' object has no attribute 'dtype', on wgmma()
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# This bug shows on sm_90a, and not on sm_75, sm_80, sm_86, sm_89, sm_90.
import argparse
import os
import pathlib
import re
import signal
import sys
import traceback

PASS, THIS_BUG, CANNOT_TELL = 0, 1, 125
HERE = pathlib.Path(__file__).parent
SEEN_ON = 'sm_90a'
SHOWS_ON = ['sm_90a']
NEEDS = 'This bug shows on sm_90a, and not on sm_75, sm_80, sm_86, sm_89, sm_90.'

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
    if CARD == SEEN_ON[:-1]:
        CARD = SEEN_ON
    ARCH = ASKED or CARD or SEEN_ON
    if ARCH not in SHOWS_ON and not ASKED:
        print(NEEDS, "It needs no card.")
        ARCH = SEEN_ON
    print(f"Building for {ARCH}.", flush=True)

    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.script.tirx import tile as Tx
    from tvm.tirx.cuda.tile_primitive.tma_utils import mma_shared_layout
    from tvm.tirx.layout import S, TCol, TileLayout, TLane, tid_in_wg


    @T.prim_func
    def main(x0: T.Buffer((64, 8), 'float32'), x1: T.Buffer((64, 32), 'float16'), x2: T.Buffer((8, 32), 'float16')):
        T.device_entry()
        T.cta_id([1])
        t = T.thread_id([128])
        a = T.alloc_buffer((64, 32), 'float16', scope="shared", align=1024, layout=mma_shared_layout('float16', 0, (64, 32)))
        b = T.alloc_buffer((8, 32), 'float16', scope="shared", align=1024, layout=mma_shared_layout('float16', 0, (8, 32)))
        full = T.alloc_buffer((2,), "uint64", scope="shared")
        if t == 0:
            for s in range(2):
                T.ptx.mbarrier.init.shared.b64(full.ptr_to([s]), T.uint32(1))
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()
        Tx.cta.copy(a, x1)
        Tx.cta.copy(b, x2)
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()
        c = T.alloc_buffer((4,), "float32", scope="local")
        of_a: T.uint64
        of_b: T.uint64
        for n in T.unroll(4):
            c[n] = x0[t // 32 * 16 + t % 32 // 4 + n % 4 // 2 * 8, n // 4 * 8 + t % 4 * 2 + n % 2]
            T.cuda.wgmma.noop_barrier(c[n])
        T.ptx.wgmma.fence.sync.aligned()
        for k in T.unroll(2):
            T.cuda.wgmma.encode_matrix_descriptor(T.address_of(of_a), T.ptr_byte_offset(a.data, (k * 32 // 16 * 512 + k * 32 % 16 // 2) * 2, 'float16'), 64, 8, 0)
            T.cuda.wgmma.encode_matrix_descriptor(T.address_of(of_b), T.ptr_byte_offset(b.data, (k * 32 // 16 * 64 + k * 32 % 16 // 2) * 2, 'float16'), 8, 8, 0)
            T.ptx["wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16"](
                c[0], c[1], c[2], c[3], of_a, of_b, k + 0 > 0, 1, 1, 0, 0
            )
        T.ptx.wgmma.commit_group.sync.aligned()
        T.ptx.wgmma.wait_group.sync.aligned(0)
        for n in T.unroll(4):
            T.cuda.wgmma.noop_barrier(c[n])
            x0[t // 32 * 16 + t % 32 // 4 + n % 4 // 2 * 8, n // 4 * 8 + t % 4 * 2 + n % 2] = c[n]


    mod = tvm.IRModule({"main": main})

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target, tir_pipeline="tirx")
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search("(?i)AttributeError: 'TensorLoad' object has no attribute 'dtype'", report):
        leave(THIS_BUG)
    give_up("It fails in another way." + " " + NEEDS)
if ARCH not in SHOWS_ON:
    give_up(f"It passes on {ARCH}, which says nothing. {NEEDS}")
print("pass")
leave(PASS)
