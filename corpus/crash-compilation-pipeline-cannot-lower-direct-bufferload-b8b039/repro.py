# crash in compilation_pipeline._pipeline: cannot lower direct BufferLoad/BufferStore on a buffer with thread-axis layout: unable to verify that the coordinate matches the current, on laid-out copy(route=local to global, inner_rows=2, part=half of rows)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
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
    print(f"Building for {ARCH}.", flush=True)

    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.script.tirx import tile as Tx
    from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, tx

    from tvm.tirx.layout import ComposeLayout, R, warpid, wid_in_wg


    @T.prim_func
    def main(x0: T.Buffer((1, 64, 1), 'float32'), x1: T.Buffer((1, 64, 1), 'float32')):
        T.device_entry()
        T.cta_id([1])
        T.warp_id([1])
        T.lane_id([32])
        tid = T.thread_id([32])
        g, me = T.meta_var((tid // 32, tid % 32))
        t1 = T.alloc_buffer((64, 1), 'float32', scope='local', layout=TileLayout(S[(32, 2) : (1 @ laneid, 1,)]))
        r1 = t1.local()
        for k in range(2):
            if True:
                r1[0 + (k // 1 % 2) * 1] = x1[g, (0 + (k // 1 % 2) * 1 + (me // 1 % 32) * 2) // 1 % 64, (0 + (k // 1 % 2) * 1 + (me // 1 % 32) * 2) // 1 % 1]
        T.cuda.cta_sync()
        Tx.warp.copy(x0[g, 0:32, 0:1], t1[32:64, 0:1])
        T.cuda.cta_sync()


    mod = tvm.IRModule({"main": main})

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target, tir_pipeline="tirx")
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)cannot lower direct BufferLoad/BufferStore on a buffer with thread\\-axis layout: unable to verify that the coordinate matches the current', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
