# wrong-result: wrong values, on laid-out copy(route=shared to local, dtype=float16, across=4, outer_columns=2, inner_columns=2, resu…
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
    def main(x0: T.Buffer((1, 8, 16), 'float16'), x1: T.Buffer((1, 8, 16), 'float16')):
        T.device_entry()
        block = T.cta_id([1])
        T.warp_id([1])
        lane = T.lane_id([32])
        tid = T.thread_id([32])
        g, me = T.meta_var((tid // 32, tid % 32))
        t0 = T.alloc_buffer((8, 16), 'float16', scope='local', align=64, layout=TileLayout(S[(8, 2, 4, 2) : (4 @ laneid, 3, 1 @ laneid, 1,)]))
        r0 = t0.local()
        t1 = T.alloc_buffer((8, 16), 'float16', scope='shared', align=64, layout=TileLayout(S[(8, 2, 8) : (16, 8, 1,)]))
        for k in range(4):
            if True:
                r0[0 + (k // 1 % 2) * 1 + (k // 2 % 2) * 3] = x0[g, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (k // 2 % 2) * 8 + (me // 4 % 8) * 16) // 16 % 8, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (k // 2 % 2) * 8 + (me // 4 % 8) * 16) // 1 % 16]
        for k in range(4):
            if (k * 32 + me) < 128:
                t1[(k * 32 + me) // 16 % 8, (k * 32 + me) // 1 % 16] = x1[g, (k * 32 + me) // 16 % 8, (k * 32 + me) // 1 % 16]
        T.cuda.cta_sync()
        Tx.warp.copy(t0[0:8, 0:16], t1[0:8, 0:16])
        T.cuda.cta_sync()
        for k in range(4):
            if True:
                x0[g, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (k // 2 % 2) * 8 + (me // 4 % 8) * 16) // 16 % 8, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (k // 2 % 2) * 8 + (me // 4 % 8) * 16) // 1 % 16] = r0[0 + (k // 1 % 2) * 1 + (k // 2 % 2) * 3]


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


    def check(outputs, expected):
        assert len(outputs) == len(expected), f"mismatch: {len(outputs)} outputs, not {len(expected)}"
        for actual, (wanted, below, above) in zip(outputs, expected):
            assert actual.shape == wanted.shape, f"mismatch: shape {actual.shape}, not {wanted.shape}"
            assert actual.dtype == wanted.dtype, f"mismatch: dtype {actual.dtype}, not {wanted.dtype}"
            right = (actual == wanted) | np.isinf(below)
            if "float" in actual.dtype.name:
                got, exact = actual.astype("float64"), wanted.astype("float64")
                with np.errstate(invalid="ignore"):
                    right = right | ((exact - below <= got) & (got <= exact + above))
                right = right | (np.isnan(got) & np.isnan(exact))
            assert right.all(), f"mismatch: got {actual[~right][:5]}, not {wanted[~right][:5]}"


    inputs = [
        np.array([27.0, 81.0, 41.0, 19.0, 96.0, 4.0, 7.0, 47.0, 16.0, 10.0, 1.0, 6.0, 29.0, 74.0, 60.0, 61.0, 1.0, 69.0, 79.0, 52.0, 65.0, 77.0, 32.0, 71.0, 18.0, 67.0, 32.0, 93.0, 11.0, 30.0, 77.0, 18.0, 70.0, 71.0, 85.0, 41.0, 1.0, 29.0, 23.0, 81.0, 29.0, 24.0, 84.0, 32.0, 5.0, 45.0, 84.0, 68.0, 26.0, 81.0, 33.0, 45.0, 13.0, 25.0, 27.0, 44.0, 23.0, 8.0, 29.0, 37.0, 62.0, 50.0, 61.0, 89.0, 83.0, 31.0, 90.0, 52.0, 13.0, 42.0, 47.0, 27.0, 17.0, 92.0, 69.0, 1.0, 78.0, 7.0, 20.0, 89.0, 47.0, 40.0, 88.0, 43.0, 8.0, 22.0, 77.0, 65.0, 1.0, 98.0, 47.0, 82.0, 53.0, 10.0, 28.0, 57.0, 44.0, 52.0, 61.0, 91.0, 16.0, 26.0, 49.0, 77.0, 24.0, 16.0, 35.0, 59.0, 61.0, 46.0, 49.0, 16.0, 20.0, 36.0, 71.0, 17.0, 52.0, 2.0, 6.0, 86.0, 2.0, 83.0, 66.0, 15.0, 41.0, 45.0, 55.0, 30.0], 'float16').reshape((1, 8, 16)),
        np.array([10.0, 15.0, 97.0, 36.0, 83.0, 41.0, 17.0, 10.0, 83.0, 33.0, 40.0, 56.0, 24.0, 40.0, 32.0, 33.0, 64.0, 96.0, 64.0, 83.0, 26.0, 23.0, 45.0, 58.0, 90.0, 50.0, 92.0, 64.0, 70.0, 53.0, 76.0, 83.0, 28.0, 13.0, 71.0, 86.0, 41.0, 33.0, 5.0, 78.0, 52.0, 80.0, 22.0, 16.0, 30.0, 97.0, 84.0, 54.0, 59.0, 56.0, 39.0, 66.0, 42.0, 34.0, 34.0, 33.0, 60.0, 65.0, 78.0, 90.0, 99.0, 31.0, 48.0, 32.0, 19.0, 12.0, 58.0, 97.0, 60.0, 8.0, 28.0, 61.0, 2.0, 70.0, 77.0, 92.0, 39.0, 53.0, 91.0, 68.0, 19.0, 12.0, 90.0, 30.0, 70.0, 24.0, 94.0, 92.0, 72.0, 52.0, 52.0, 12.0, 43.0, 47.0, 26.0, 28.0, 69.0, 76.0, 40.0, 11.0, 65.0, 94.0, 31.0, 54.0, 35.0, 40.0, 36.0, 73.0, 63.0, 82.0, 59.0, 74.0, 88.0, 72.0, 76.0, 58.0, 5.0, 56.0, 40.0, 91.0, 0.0, 85.0, 88.0, 5.0, 98.0, 65.0, 31.0, 28.0], 'float16').reshape((1, 8, 16)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([10.0, 15.0, 97.0, 36.0, 83.0, 41.0, 17.0, 10.0, 83.0, 33.0, 40.0, 56.0, 24.0, 40.0, 32.0, 33.0, 64.0, 96.0, 64.0, 83.0, 26.0, 23.0, 45.0, 58.0, 90.0, 50.0, 92.0, 64.0, 70.0, 53.0, 76.0, 83.0, 28.0, 13.0, 71.0, 86.0, 41.0, 33.0, 5.0, 78.0, 52.0, 80.0, 22.0, 16.0, 30.0, 97.0, 84.0, 54.0, 59.0, 56.0, 39.0, 66.0, 42.0, 34.0, 34.0, 33.0, 60.0, 65.0, 78.0, 90.0, 99.0, 31.0, 48.0, 32.0, 19.0, 12.0, 58.0, 97.0, 60.0, 8.0, 28.0, 61.0, 2.0, 70.0, 77.0, 92.0, 39.0, 53.0, 91.0, 68.0, 19.0, 12.0, 90.0, 30.0, 70.0, 24.0, 94.0, 92.0, 72.0, 52.0, 52.0, 12.0, 43.0, 47.0, 26.0, 28.0, 69.0, 76.0, 40.0, 11.0, 65.0, 94.0, 31.0, 54.0, 35.0, 40.0, 36.0, 73.0, 63.0, 82.0, 59.0, 74.0, 88.0, 72.0, 76.0, 58.0, 5.0, 56.0, 40.0, 91.0, 0.0, 85.0, 88.0, 5.0, 98.0, 65.0, 31.0, 28.0], 'float16').reshape((1, 8, 16)), 0, 0),
        (np.array([10.0, 15.0, 97.0, 36.0, 83.0, 41.0, 17.0, 10.0, 83.0, 33.0, 40.0, 56.0, 24.0, 40.0, 32.0, 33.0, 64.0, 96.0, 64.0, 83.0, 26.0, 23.0, 45.0, 58.0, 90.0, 50.0, 92.0, 64.0, 70.0, 53.0, 76.0, 83.0, 28.0, 13.0, 71.0, 86.0, 41.0, 33.0, 5.0, 78.0, 52.0, 80.0, 22.0, 16.0, 30.0, 97.0, 84.0, 54.0, 59.0, 56.0, 39.0, 66.0, 42.0, 34.0, 34.0, 33.0, 60.0, 65.0, 78.0, 90.0, 99.0, 31.0, 48.0, 32.0, 19.0, 12.0, 58.0, 97.0, 60.0, 8.0, 28.0, 61.0, 2.0, 70.0, 77.0, 92.0, 39.0, 53.0, 91.0, 68.0, 19.0, 12.0, 90.0, 30.0, 70.0, 24.0, 94.0, 92.0, 72.0, 52.0, 52.0, 12.0, 43.0, 47.0, 26.0, 28.0, 69.0, 76.0, 40.0, 11.0, 65.0, 94.0, 31.0, 54.0, 35.0, 40.0, 36.0, 73.0, 63.0, 82.0, 59.0, 74.0, 88.0, 72.0, 76.0, 58.0, 5.0, 56.0, 40.0, 91.0, 0.0, 85.0, 88.0, 5.0, 98.0, 65.0, 31.0, 28.0], 'float16').reshape((1, 8, 16)), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
