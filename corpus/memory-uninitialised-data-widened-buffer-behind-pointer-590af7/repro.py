# memory: uninitialised data reaches an output, on tile layout(dtype=bfloat16, parts=2)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# This bug shows on sm_75, and not on sm_80, sm_86, sm_89, sm_90.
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
SEEN_ON = 'sm_75'
SHOWS_ON = ['sm_75']
NEEDS = 'This bug shows on sm_75, and not on sm_80, sm_86, sm_89, sm_90.'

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
    import ml_dtypes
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
    def main(x0: T.Buffer((8, 32), 'bfloat16'), x1: T.Buffer((8, 32), 'bfloat16')):
        T.device_entry()
        T.cta_id([1])
        T.thread_id([32])
        tile = T.alloc_buffer((8, 32), 'bfloat16', scope="shared", align=1024, layout=TileLayout(S[(8, 32) : (32, 1)]))
        for p in T.unroll(2):
            Tx.cta.copy(tile[p * 4:(p + 1) * 4, :], x1[p * 4:(p + 1) * 4, :])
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
        np.array([11.0, 91.0, 4.0, 98.0, 18.0, 49.0, 51.0, 44.0, 41.0, 23.0, 21.0, 46.0, 26.0, 23.0, 69.0, 74.0, 23.0, 45.0, 11.0, 90.0, 7.0, 46.0, 51.0, 24.0, 36.0, 78.0, 21.0, 36.0, 27.0, 62.0, 71.0, 52.0, 5.0, 57.0, 39.0, 87.0, 24.0, 63.0, 57.0, 11.0, 10.0, 66.0, 75.0, 90.0, 71.0, 83.0, 49.0, 20.0, 0.0, 28.0, 99.0, 51.0, 91.0, 88.0, 36.0, 16.0, 17.0, 81.0, 55.0, 33.0, 82.0, 94.0, 16.0, 40.0, 20.0, 82.0, 94.0, 62.0, 8.0, 13.0, 75.0, 3.0, 56.0, 47.0, 95.0, 52.0, 33.0, 75.0, 69.0, 4.0, 91.0, 11.0, 70.0, 91.0, 35.0, 75.0, 54.0, 47.0, 92.0, 57.0, 31.0, 59.0, 25.0, 31.0, 14.0, 85.0, 34.0, 28.0, 95.0, 32.0, 37.0, 14.0, 88.0, 62.0, 25.0, 78.0, 91.0, 93.0, 37.0, 49.0, 19.0, 12.0, 75.0, 9.0, 8.0, 66.0, 22.0, 79.0, 91.0, 27.0, 58.0, 90.0, 49.0, 96.0, 44.0, 31.0, 17.0, 83.0, 66.0, 47.0, 33.0, 21.0, 44.0, 67.0, 98.0, 7.0, 74.0, 14.0, 27.0, 74.0, 32.0, 61.0, 11.0, 62.0, 13.0, 60.0, 68.0, 44.0, 97.0, 57.0, 94.0, 45.0, 70.0, 50.0, 47.0, 71.0, 81.0, 16.0, 33.0, 5.0, 58.0, 51.0, 95.0, 69.0, 60.0, 47.0, 21.0, 8.0, 36.0, 83.0, 66.0, 60.0, 30.0, 88.0, 30.0, 46.0, 89.0, 86.0, 23.0, 63.0, 31.0, 4.0, 43.0, 9.0, 68.0, 26.0, 16.0, 44.0, 52.0, 0.0, 30.0, 29.0, 31.0, 83.0, 2.0, 89.0, 57.0, 39.0, 80.0, 98.0, 37.0, 30.0, 73.0, 72.0, 36.0, 51.0, 23.0, 24.0, 36.0, 28.0, 32.0, 65.0, 39.0, 71.0, 45.0, 2.0, 70.0, 82.0, 28.0, 91.0, 25.0, 81.0, 51.0, 67.0, 74.0, 17.0, 61.0, 38.0, 96.0, 34.0, 61.0, 32.0, 1.0, 71.0, 36.0, 0.0, 52.0, 85.0, 43.0, 44.0, 80.0, 39.0, 100.0, 11.0, 10.0, 95.0, 33.0, 74.0, 52.0, 42.0, 49.0, 28.0, 64.0, 4.0, 36.0, 79.0], ml_dtypes.bfloat16).reshape((8, 32)),
        np.array([28.0, 36.0, 68.0, 80.0, 70.0, 93.0, 69.0, 77.0, 75.0, 52.0, 91.0, 89.0, 96.0, 70.0, 83.0, 55.0, 49.0, 55.0, 82.0, 8.0, 34.0, 64.0, 77.0, 38.0, 34.0, 36.0, 88.0, 43.0, 65.0, 5.0, 61.0, 75.0, 83.0, 4.0, 72.0, 62.0, 12.0, 55.0, 32.0, 56.0, 23.0, 56.0, 51.0, 51.0, 41.0, 72.0, 80.0, 40.0, 92.0, 74.0, 54.0, 29.0, 81.0, 57.0, 85.0, 78.0, 38.0, 54.0, 4.0, 47.0, 58.0, 21.0, 26.0, 53.0, 77.0, 69.0, 8.0, 97.0, 32.0, 48.0, 26.0, 98.0, 77.0, 39.0, 32.0, 23.0, 58.0, 29.0, 40.0, 95.0, 6.0, 76.0, 13.0, 70.0, 59.0, 65.0, 44.0, 73.0, 14.0, 65.0, 32.0, 45.0, 29.0, 10.0, 14.0, 95.0, 50.0, 7.0, 37.0, 10.0, 76.0, 22.0, 79.0, 35.0, 35.0, 4.0, 84.0, 89.0, 47.0, 52.0, 88.0, 65.0, 51.0, 96.0, 76.0, 39.0, 0.0, 42.0, 26.0, 96.0, 68.0, 20.0, 97.0, 91.0, 68.0, 0.0, 65.0, 27.0, 19.0, 70.0, 78.0, 37.0, 27.0, 13.0, 42.0, 52.0, 91.0, 35.0, 12.0, 29.0, 57.0, 34.0, 46.0, 3.0, 29.0, 45.0, 55.0, 72.0, 4.0, 63.0, 96.0, 49.0, 82.0, 8.0, 3.0, 19.0, 49.0, 63.0, 79.0, 33.0, 36.0, 77.0, 48.0, 60.0, 31.0, 87.0, 61.0, 17.0, 99.0, 75.0, 44.0, 46.0, 46.0, 91.0, 40.0, 79.0, 23.0, 32.0, 78.0, 98.0, 27.0, 31.0, 94.0, 100.0, 14.0, 26.0, 0.0, 42.0, 44.0, 33.0, 38.0, 68.0, 59.0, 95.0, 83.0, 34.0, 78.0, 3.0, 24.0, 46.0, 37.0, 84.0, 76.0, 54.0, 82.0, 61.0, 10.0, 56.0, 55.0, 31.0, 49.0, 9.0, 33.0, 75.0, 95.0, 2.0, 48.0, 56.0, 20.0, 87.0, 86.0, 92.0, 74.0, 57.0, 7.0, 29.0, 86.0, 28.0, 83.0, 74.0, 44.0, 98.0, 44.0, 34.0, 14.0, 53.0, 50.0, 85.0, 42.0, 64.0, 1.0, 40.0, 73.0, 2.0, 40.0, 91.0, 77.0, 5.0, 60.0, 82.0, 52.0, 90.0, 60.0, 2.0, 97.0, 37.0], ml_dtypes.bfloat16).reshape((8, 32)),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('uninitialised data reaches an output|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way." + " " + NEEDS)
if ARCH not in SHOWS_ON:
    give_up(f"It passes on {ARCH}, which says nothing. {NEEDS}")
if "simulator" not in tvm.cuda().device_name:
    give_up("It passes on this card, but only the simulator is known to show the fault.")
print("pass")
leave(PASS)
