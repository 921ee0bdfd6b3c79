# memory: shared write out of bounds, on tile layout(layout=gapped)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# A GPU may hide this fault. There, run it as:
#   compute-sanitizer --tool memcheck --error-exitcode 1 python repro.py
# It cannot see an overrun that lands in another shared array.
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
    from tvm.tirx.cuda.tile_primitive.tma_utils import mma_shared_layout
    from tvm.tirx.layout import S, TCol, TileLayout, TLane, tid_in_wg


    @T.prim_func
    def main(x0: T.Buffer((8, 32), 'float32'), x1: T.Buffer((8, 32), 'float32')):
        T.device_entry()
        T.cta_id([1])
        T.thread_id([32])
        tile = T.alloc_buffer((8, 32), 'float32', scope="shared", align=1024, layout=TileLayout(S[(8, 32) : (36, 1)]))
        for p in T.unroll(1):
            Tx.cta.copy(tile[p * 8:(p + 1) * 8, :], x1[p * 8:(p + 1) * 8, :])
        T.cuda.cta_sync()
        Tx.cta.copy(x0, tile)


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
        np.array([97.0, 27.0, 78.0, 55.0, 53.0, 44.0, 51.0, 24.0, 1.0, 32.0, 63.0, 59.0, 65.0, 47.0, 41.0, 75.0, 13.0, 69.0, 50.0, 78.0, 33.0, 30.0, 52.0, 42.0, 46.0, 94.0, 31.0, 44.0, 64.0, 76.0, 11.0, 24.0, 45.0, 65.0, 96.0, 73.0, 81.0, 22.0, 80.0, 47.0, 92.0, 3.0, 86.0, 51.0, 4.0, 83.0, 96.0, 50.0, 7.0, 92.0, 59.0, 8.0, 1.0, 56.0, 99.0, 8.0, 6.0, 73.0, 76.0, 34.0, 11.0, 1.0, 84.0, 89.0, 62.0, 57.0, 40.0, 59.0, 54.0, 70.0, 44.0, 58.0, 74.0, 90.0, 23.0, 74.0, 3.0, 24.0, 78.0, 46.0, 30.0, 75.0, 13.0, 48.0, 33.0, 87.0, 4.0, 75.0, 81.0, 93.0, 36.0, 17.0, 99.0, 17.0, 30.0, 6.0, 46.0, 9.0, 16.0, 93.0, 74.0, 54.0, 97.0, 55.0, 57.0, 44.0, 31.0, 68.0, 49.0, 94.0, 42.0, 24.0, 48.0, 30.0, 43.0, 58.0, 44.0, 65.0, 24.0, 18.0, 44.0, 19.0, 1.0, 77.0, 32.0, 49.0, 11.0, 96.0, 85.0, 86.0, 21.0, 99.0, 33.0, 9.0, 92.0, 29.0, 84.0, 60.0, 91.0, 11.0, 77.0, 97.0, 89.0, 49.0, 4.0, 35.0, 83.0, 36.0, 75.0, 28.0, 42.0, 76.0, 46.0, 20.0, 80.0, 32.0, 82.0, 17.0, 70.0, 45.0, 75.0, 87.0, 100.0, 72.0, 11.0, 79.0, 52.0, 73.0, 79.0, 54.0, 62.0, 24.0, 14.0, 34.0, 10.0, 0.0, 26.0, 14.0, 61.0, 95.0, 17.0, 5.0, 57.0, 67.0, 69.0, 45.0, 85.0, 6.0, 16.0, 71.0, 64.0, 39.0, 46.0, 93.0, 51.0, 16.0, 10.0, 84.0, 15.0, 53.0, 58.0, 35.0, 2.0, 16.0, 64.0, 90.0, 18.0, 34.0, 5.0, 54.0, 78.0, 69.0, 3.0, 48.0, 80.0, 37.0, 80.0, 49.0, 51.0, 5.0, 50.0, 34.0, 94.0, 85.0, 37.0, 37.0, 32.0, 53.0, 28.0, 55.0, 12.0, 20.0, 90.0, 17.0, 34.0, 9.0, 40.0, 63.0, 99.0, 96.0, 30.0, 96.0, 30.0, 2.0, 90.0, 59.0, 18.0, 15.0, 16.0, 45.0, 84.0, 50.0, 33.0, 16.0, 36.0, 48.0], 'float32').reshape((8, 32)),
        np.array([46.0, 5.0, 100.0, 5.0, 21.0, 23.0, 43.0, 72.0, 18.0, 76.0, 55.0, 78.0, 7.0, 81.0, 80.0, 68.0, 89.0, 62.0, 91.0, 89.0, 95.0, 8.0, 53.0, 50.0, 65.0, 58.0, 32.0, 44.0, 36.0, 83.0, 56.0, 37.0, 21.0, 44.0, 70.0, 75.0, 37.0, 7.0, 65.0, 48.0, 66.0, 48.0, 94.0, 18.0, 97.0, 19.0, 29.0, 12.0, 86.0, 46.0, 32.0, 18.0, 51.0, 16.0, 89.0, 97.0, 86.0, 53.0, 3.0, 65.0, 2.0, 73.0, 59.0, 48.0, 40.0, 57.0, 7.0, 61.0, 8.0, 100.0, 0.0, 62.0, 67.0, 33.0, 60.0, 68.0, 90.0, 26.0, 88.0, 71.0, 97.0, 20.0, 54.0, 5.0, 80.0, 57.0, 54.0, 62.0, 70.0, 66.0, 23.0, 93.0, 15.0, 30.0, 5.0, 81.0, 26.0, 99.0, 97.0, 21.0, 41.0, 9.0, 87.0, 87.0, 50.0, 17.0, 29.0, 2.0, 82.0, 37.0, 79.0, 22.0, 6.0, 45.0, 70.0, 4.0, 49.0, 48.0, 53.0, 57.0, 78.0, 69.0, 66.0, 17.0, 92.0, 36.0, 83.0, 66.0, 66.0, 71.0, 78.0, 2.0, 0.0, 6.0, 62.0, 14.0, 8.0, 13.0, 46.0, 32.0, 7.0, 43.0, 4.0, 90.0, 55.0, 89.0, 43.0, 7.0, 12.0, 13.0, 7.0, 19.0, 12.0, 16.0, 25.0, 62.0, 79.0, 49.0, 84.0, 22.0, 32.0, 48.0, 4.0, 17.0, 69.0, 46.0, 4.0, 64.0, 79.0, 44.0, 64.0, 57.0, 91.0, 85.0, 58.0, 89.0, 54.0, 68.0, 8.0, 67.0, 61.0, 25.0, 15.0, 0.0, 65.0, 51.0, 18.0, 47.0, 27.0, 0.0, 84.0, 83.0, 46.0, 97.0, 77.0, 84.0, 96.0, 48.0, 93.0, 87.0, 41.0, 57.0, 72.0, 24.0, 41.0, 92.0, 36.0, 1.0, 24.0, 58.0, 33.0, 51.0, 74.0, 29.0, 57.0, 48.0, 19.0, 24.0, 19.0, 50.0, 0.0, 78.0, 79.0, 11.0, 29.0, 66.0, 11.0, 69.0, 36.0, 20.0, 86.0, 82.0, 89.0, 35.0, 63.0, 47.0, 97.0, 7.0, 2.0, 60.0, 40.0, 65.0, 27.0, 66.0, 12.0, 25.0, 86.0, 98.0, 73.0, 6.0, 71.0, 3.0, 7.0, 35.0, 97.0, 86.0], 'float32').reshape((8, 32)),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('shared write out of bounds|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
