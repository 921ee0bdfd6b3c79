# crash in warp_role.__enter__: ValueError: cannot use and / or / not operator to Expr, hint: use tvm.tirx.all / tvm.tirx.any, if it is None checking, use node is not None, on pipeline of roles(role=range, consumers=2)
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
    from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, tx

    from tvm.tirx.cuda.lang.pipeline import Pipeline, PipelineState
    from tvm.tirx.cuda.lang.warp_role import WarpgroupRole, WarpRole


    @T.prim_func
    def main(x0: T.Buffer((2, 2, 128), 'int32'), x1: T.Buffer((2, 128), 'int32')):
        T.device_entry()
        block = T.cta_id([1])
        g = T.warpgroup_id([3])
        me = T.thread_id_in_wg([128])
        pool = T.SMEMPool()
        ring = Pipeline(pool, 1, full='mbar', empty='mbar', init_full=128, init_empty=256, empty_phase_offset=0)
        tile = pool.alloc((1, 128), 'int32', align=16)
        pool.commit()
        T.cuda.cta_sync()
        with WarpgroupRole(g, 0):
            put = PipelineState(1, phase=1)
            for i in range(2):
                ring.empty.wait(put.stage, put.phase)
                tile[put.stage, me] = x1[i, me]
                T.cuda.warpgroup_sync(0 + 1)
                if True:
                    ring.full.arrive(put.stage)
                put.advance()
        with WarpgroupRole(g, (1, 3)):
            get = PipelineState(1, phase=0)
            for i in range(2):
                ring.full.wait(get.stage, get.phase)
                x0[g - 1, i, me] = tile[get.stage, 127 - me]
                T.cuda.warpgroup_sync(g + 1)
                if True:
                    ring.empty.arrive(get.stage)
                get.advance()


    mod = tvm.IRModule({"main": main})

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target, tir_pipeline="tirx")
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)ValueError: cannot use and / or / not operator to Expr, hint: use tvm\\.tirx\\.all / tvm\\.tirx\\.any, if it is None checking, use node is not None', report):
        leave(THIS_BUG)
    give_up("It fails in another way." + " " + NEEDS)
if ARCH not in SHOWS_ON:
    give_up(f"It passes on {ARCH}, which says nothing. {NEEDS}")
print("pass")
leave(PASS)
