# memory: uninitialised data reaches an output, on tile view(form=offset in a pool, read_as=uint8)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# Only the simulator is known to show this fault. initcheck covers global memory only.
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
    def main(x0: T.Buffer((1, 4, 32), 'uint8'), x1: T.Buffer((1, 4, 8), 'int32')):
        T.device_entry()
        block = T.cta_id([1])
        T.warp_id([1])
        lane = T.lane_id([32])
        tid = T.thread_id([32])
        g, me = T.meta_var((tid // 32, tid % 32))
        r1 = T.alloc_buffer((40,), 'int32', scope='shared')
        t1 = T.decl_buffer((4, 8), 'int32', scope='shared', data=r1.data, elem_offset=0, layout=TileLayout(S[(2, 2, 2, 4) : (16, 8, 4, 1,)] + 8))
        for k in range(1):
            if (k * 32 + me) < 32:
                t1[(k * 32 + me) // 8 % 4, (k * 32 + me) // 1 % 8] = x1[g, (k * 32 + me) // 8 % 4, (k * 32 + me) // 1 % 8]
        T.cuda.cta_sync()
        seen = T.meta_var(t1.view('uint8'))
        for k in range(me, 128, 32):
            x0[0, k // 32 % 4, k // 1 % 32] = seen[k // 32 % 4, k // 1 % 32]
        T.cuda.cta_sync()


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
        np.full((1, 4, 32), 0, 'uint8'),
        np.array([46, 5, 100, 5, 21, 23, 43, 72, 18, 76, 55, 78, 7, 81, 80, 68, 89, 62, 91, 89, 95, 8, 53, 50, 65, 58, 32, 44, 36, 83, 56, 37], 'int32').reshape((1, 4, 8)),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('uninitialised data reaches an output|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
if "simulator" not in tvm.cuda().device_name:
    give_up("It passes on this card, but only the simulator is known to show the fault.")
print("pass")
leave(PASS)
