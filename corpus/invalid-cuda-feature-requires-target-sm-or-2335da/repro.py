# invalid-cuda in code generation: feature _ requires .target sm_90 or higher, on laid-out copy(route=local to shared, dtype=float16, inner_columns=2)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# This bug shows on sm_75, sm_80, sm_86, sm_89, and not on sm_90.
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
SHOWS_ON = ['sm_75', 'sm_80', 'sm_86', 'sm_89']
NEEDS = 'This bug shows on sm_75, sm_80, sm_86, sm_89, and not on sm_90.'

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
    from tvm.script.tirx import tile as Tx
    from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, tx

    from tvm.tirx.layout import ComposeLayout, R, warpid, wid_in_wg


    @T.prim_func
    def main(x0: T.Buffer((1, 32, 2), 'float16'), x1: T.Buffer((1, 32, 2), 'float16')):
        T.device_entry()
        block = T.cta_id([1])
        T.warp_id([1])
        lane = T.lane_id([32])
        tid = T.thread_id([32])
        g, me = T.meta_var((tid // 32, tid % 32))
        t0 = T.alloc_buffer((32, 2), 'float16', scope='shared', align=64, layout=TileLayout(S[(32, 2) : (2, 1,)]))
        t1 = T.alloc_buffer((32, 2), 'float16', scope='local', align=64, layout=TileLayout(S[(32, 2) : (1 @ laneid, 1,)]))
        r1 = t1.local()
        for k in range(2):
            if (k * 32 + me) < 64:
                t0[(k * 32 + me) // 2 % 32, (k * 32 + me) // 1 % 2] = x0[g, (k * 32 + me) // 2 % 32, (k * 32 + me) // 1 % 2]
        for k in range(2):
            if True:
                r1[0 + (k // 1 % 2) * 1] = x1[g, (0 + (k // 1 % 2) * 1 + (me // 1 % 32) * 2) // 2 % 32, (0 + (k // 1 % 2) * 1 + (me // 1 % 32) * 2) // 1 % 2]
        T.cuda.cta_sync()
        Tx.warp.copy(t0[0:32, 0:2], t1[0:32, 0:2])
        T.cuda.cta_sync()
        for k in range(2):
            if (k * 32 + me) < 64:
                x0[g, (k * 32 + me) // 2 % 32, (k * 32 + me) // 1 % 2] = t0[(k * 32 + me) // 2 % 32, (k * 32 + me) // 1 % 2]


    mod = tvm.IRModule({"main": main})

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target, tir_pipeline="tirx")

    if not tvm.cuda().exist:
        # With no driver, TVM stops at CUDA source.
        from tvm.support import nvcc

        modules = [executable.mod]
        for module in modules:
            modules.extend(module.imports)
            if module.kind == "cuda":
                with target:
                    nvcc.compile_cuda(module.inspect_source(), compiler="nvrtc")
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)requires \\.target sm_90 or higher', report):
        leave(THIS_BUG)
    give_up("It fails in another way." + " " + NEEDS)
if ARCH not in SHOWS_ON:
    give_up(f"It passes on {ARCH}, which says nothing. {NEEDS}")
print("pass")
leave(PASS)
