# race: a wait that never ends, on pipeline of roles(full=tma, arrival=pred)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# This bug shows on sm_90a, and not on sm_75, sm_80, sm_86, sm_89, sm_90.
# Only the simulator is known to show this fault.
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
    print(f"Building for {ARCH}.", flush=True)

    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.script.tirx import tile as Tx
    from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, tx

    from tvm.tirx.cuda.lang.pipeline import Pipeline, PipelineState
    from tvm.tirx.cuda.lang.warp_role import WarpgroupRole, WarpRole


    @T.prim_func
    def main(x0: T.Buffer((1, 2, 32), 'int32'), x1: T.Buffer((2, 32), 'int32')):
        T.device_entry()
        block = T.cta_id([1])
        g = T.warp_id([2])
        me = T.lane_id([32])
        pool = T.SMEMPool()
        ring = Pipeline(pool, 1, full='tma', empty='mbar', init_full=1, init_empty=1, empty_phase_offset=0)
        tile = pool.alloc((1, 32), 'int32', align=16)
        pool.commit()
        T.cuda.cta_sync()
        with WarpRole(g, 0):
            put = PipelineState(1, phase=1)
            for i in range(2):
                ring.empty.wait(put.stage, put.phase)
                tile[put.stage, me] = x1[i, me]
                T.cuda.warp_sync()
                ring.full.arrive(put.stage, pred=me == 0)
                put.advance()
        with WarpRole(g, 1):
            get = PipelineState(1, phase=0)
            for i in range(2):
                ring.full.wait(get.stage, get.phase)
                x0[g - 1, i, me] = tile[get.stage, 31 - me]
                T.cuda.warp_sync()
                ring.empty.arrive(get.stage, pred=me == 0)
                get.advance()


    mod = tvm.IRModule({"main": main})

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target, tir_pipeline="tirx")

    if CARD is None:
        give_up("This bug shows at run time, and there is no CUDA device.")
    built, card = (int(re.search(r"\d+", name)[0]) for name in (ARCH, CARD))
    if built // 10 != card // 10 or built > card:
        give_up(f"It was built for {ARCH}, which this {CARD} card cannot run.")
    device = tvm.cuda()


    def upload(array):
        return tvm.runtime.tensor(array, device)


    def allocate(shape, dtype):
        return tvm.runtime.empty(shape, dtype, device)


    def download(tensor):
        return tensor.numpy()


    def run(arrays, results):
        arguments = [*map(upload, arrays)]
        executable["main"](*arguments)
        return [download(each) for each in arguments if isinstance(each, tvm.runtime.Tensor)]


    inputs = [
        np.full((1, 2, 32), 0, 'int32'),
        np.array([46, 5, 100, 5, 21, 23, 43, 72, 18, 76, 55, 78, 7, 81, 80, 68, 89, 62, 91, 89, 95, 8, 53, 50, 65, 58, 32, 44, 36, 83, 56, 37, 21, 44, 70, 75, 37, 7, 65, 48, 66, 48, 94, 18, 97, 19, 29, 12, 86, 46, 32, 18, 51, 16, 89, 97, 86, 53, 3, 65, 2, 73, 59, 48], 'int32').reshape((2, 32)),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('a wait that never ends|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way." + " " + NEEDS)
if ARCH not in SHOWS_ON:
    give_up(f"It passes on {ARCH}, which says nothing. {NEEDS}")
if "simulator" not in tvm.cuda().device_name:
    give_up("It passes on this card, but only the simulator is known to show the fault.")
print("pass")
leave(PASS)
