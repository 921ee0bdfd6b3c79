# race: bad shuffle mask, on laid-out reduction(callers=upper lanes)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# A GPU may hide this fault. There, run it as:
#   compute-sanitizer --tool synccheck --error-exitcode 1 python repro.py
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

    exec((HERE / 'fix_tile_thread_index.py').read_text(), {'__name__': 'patch'})
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.script.tirx import tile as Tx
    from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, tx

    from tvm.tirx.layout import ComposeLayout, R, warpid, wid_in_wg


    @T.prim_func
    def main(x0: T.Buffer((1, 32), 'float32'), x1: T.Buffer((1, 32, 1), 'float32')):
        T.device_entry()
        block = T.cta_id([1])
        T.warp_id([1])
        lane = T.lane_id([32])
        tid = T.thread_id([32])
        g, me = T.meta_var((tid // 32, tid % 32))
        t0 = T.alloc_buffer((32,), 'float32', scope='shared', align=64, layout=TileLayout(S[(32,) : (1,)]))
        t1 = T.alloc_buffer((32, 1), 'float32', scope='shared', align=64, layout=TileLayout(S[(32,) : (1,)]))
        for k in range(1):
            if (k * 32 + me) < 32:
                t0[(k * 32 + me) // 1 % 32] = x0[g, (k * 32 + me) // 1 % 32]
        for k in range(1):
            if (k * 32 + me) < 32:
                t1[(k * 32 + me) // 1 % 32, (k * 32 + me) // 1 % 1] = x1[g, (k * 32 + me) // 1 % 32, (k * 32 + me) // 1 % 1]
        T.cuda.cta_sync()
        if lane >= 16:
            Tx.warp.sum(t0[0:32], t1[0:32, 0:1], axes=(-1,), accum=False)
        T.cuda.cta_sync()
        for k in range(1):
            if (k * 32 + me) < 32:
                x0[g, (k * 32 + me) // 1 % 32] = t0[(k * 32 + me) // 1 % 32]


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
        np.array([2.0, -1.0, 1.0, 0.0, 0.0, 0.0, 0.0, -1.0, -2.0, -1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0, -2.0, 1.0, 0.0, 1.0, -1.0, -1.0, 0.0, 0.0, 0.0, 2.0, -1.0, 0.0, 1.0, 1.0, -2.0, -1.0], 'float32').reshape((1, 32)),
        np.array([0.0, -2.0, 2.0, -2.0, -1.0, -1.0, 0.0, 1.0, -2.0, 1.0, 0.0, 1.0, -2.0, 2.0, 1.0, 1.0, 2.0, 1.0, 2.0, 2.0, 2.0, -2.0, 0.0, 0.0, 1.0, 0.0, -1.0, 0.0, -1.0, 2.0, 0.0, -1.0], 'float32').reshape((1, 32, 1)),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('bad shuffle mask|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
