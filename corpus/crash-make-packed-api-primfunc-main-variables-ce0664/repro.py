# crash in make_packed_api.cc: in PrimFunc main variables (address.source,) are used, on tcgen05()
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# This bug shows on sm_100a, and not on sm_75, sm_80, sm_86, sm_89, sm_90.
import argparse
import os
import pathlib
import re
import signal
import sys
import traceback

PASS, THIS_BUG, CANNOT_TELL = 0, 1, 125
HERE = pathlib.Path(__file__).parent
SEEN_ON = 'sm_100a'
SHOWS_ON = ['sm_100a']
NEEDS = 'This bug shows on sm_100a, and not on sm_75, sm_80, sm_86, sm_89, sm_90.'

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
    def main(x0: T.Buffer((128, 32), 'float32'), x1: T.Buffer((128, 32), 'float16'), x2: T.Buffer((32, 32), 'float16')):
        T.device_entry()
        w = T.warp_id([4])
        T.warpgroup_id([1])
        T.thread_id_in_wg([128])
        T.cta_id([1])
        t = T.thread_id([128])
        a = T.alloc_buffer((128, 32), 'float16', scope="shared", align=1024, layout=mma_shared_layout('float16', 0, (128, 32)))
        b = T.alloc_buffer((32, 32), 'float16', scope="shared", align=1024, layout=mma_shared_layout('float16', 0, (32, 32)))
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
        address = T.alloc_buffer((1,), "uint32", scope="shared")
        if w == 0:
            T.ptx.tcgen05.alloc.cta_group__1.sync.aligned.shared__cta.b32(address.ptr_to([0]), T.uint32(32))
        T.cuda.cta_sync()
        c = T.decl_buffer(
            (128, 32), "float32", scope="tmem", allocated_addr=address[0],
            layout=TileLayout(S[(128, 32) : (1 @ TLane, 1 @ TCol)]),
        )
        if t == 0:
            Tx.gemm_async(c[:, :], a[:, :], b[:, :], dispatch="tcgen05")
            T.ptx.tcgen05.commit.cta_group__1.mbarrier__arrive__one.shared__cluster.b64(full.ptr_to([1]))
        T.cuda.mbarrier_wait(full.ptr_to([1]), 0)
        T.ptx.tcgen05.fence__after_thread_sync()
        own = T.alloc_local(32, dtype="float32")
        rows = own.view(128, 32, layout=TileLayout(S[(128, 32) : (1 @ tid_in_wg, 1)]))
        Tx.wg.copy_async(rows[:, :], c[:, :])
        T.ptx.tcgen05.wait__ld.sync.aligned()
        Tx.copy(x0[t, :], own[:])
        T.cuda.cta_sync()
        if w == 0:
            T.ptx.tcgen05.relinquish_alloc_permit.cta_group__1.sync.aligned()
            T.ptx.tcgen05.dealloc.cta_group__1.sync.aligned.b32(address[0], T.uint32(32))


    mod = tvm.IRModule({"main": main})

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target, tir_pipeline="tirx")
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)in PrimFunc main variables \\(address\\.source,\\) are used', report):
        leave(THIS_BUG)
    give_up("It fails in another way." + " " + NEEDS)
if ARCH not in SHOWS_ON:
    give_up(f"It passes on {ARCH}, which says nothing. {NEEDS}")
print("pass")
leave(PASS)
