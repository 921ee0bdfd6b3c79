# wrong-result: wrong values, on spread view(half=last)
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

    exec((HERE / 'fix_copy_by_threads_outside_region.py').read_text(), {'__name__': 'patch'})
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.script.tirx import tile as Tx
    from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, tx

    from tvm.tirx.layout import ComposeLayout, R, warpid, wid_in_wg


    @T.prim_func
    def main(x0: T.Buffer((1, 16, 4), 'int32'), x1: T.Buffer((1, 32, 4), 'int32')):
        T.device_entry()
        block = T.cta_id([1])
        T.warp_id([1])
        lane = T.lane_id([32])
        tid = T.thread_id([32])
        g, me = T.meta_var((tid // 32, tid % 32))
        t1 = T.alloc_buffer((32, 4), 'int32', scope='local', align=64, layout=TileLayout(S[(32, 4) : (1 @ laneid, 1,)]))
        r1 = t1.local()
        for k in range(4):
            if True:
                r1[0 + (k // 1 % 4) * 1] = x1[g, (0 + (k // 1 % 4) * 1 + (me // 1 % 32) * 4) // 4 % 32, (0 + (k // 1 % 4) * 1 + (me // 1 % 32) * 4) // 1 % 4]
        T.cuda.cta_sync()
        Tx.warp.copy(x0[g, 0:16, 0:4], t1.sub[16:32])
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
        np.full((1, 16, 4), 0, 'int32'),
        np.array([46, 5, 100, 5, 21, 23, 43, 72, 18, 76, 55, 78, 7, 81, 80, 68, 89, 62, 91, 89, 95, 8, 53, 50, 65, 58, 32, 44, 36, 83, 56, 37, 21, 44, 70, 75, 37, 7, 65, 48, 66, 48, 94, 18, 97, 19, 29, 12, 86, 46, 32, 18, 51, 16, 89, 97, 86, 53, 3, 65, 2, 73, 59, 48, 40, 57, 7, 61, 8, 100, 0, 62, 67, 33, 60, 68, 90, 26, 88, 71, 97, 20, 54, 5, 80, 57, 54, 62, 70, 66, 23, 93, 15, 30, 5, 81, 26, 99, 97, 21, 41, 9, 87, 87, 50, 17, 29, 2, 82, 37, 79, 22, 6, 45, 70, 4, 49, 48, 53, 57, 78, 69, 66, 17, 92, 36, 83, 66], 'int32').reshape((1, 32, 4)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([40, 57, 7, 61, 8, 100, 0, 62, 67, 33, 60, 68, 90, 26, 88, 71, 97, 20, 54, 5, 80, 57, 54, 62, 70, 66, 23, 93, 15, 30, 5, 81, 26, 99, 97, 21, 41, 9, 87, 87, 50, 17, 29, 2, 82, 37, 79, 22, 6, 45, 70, 4, 49, 48, 53, 57, 78, 69, 66, 17, 92, 36, 83, 66], 'int32').reshape((1, 16, 4)), 0, 0),
        (np.array([46, 5, 100, 5, 21, 23, 43, 72, 18, 76, 55, 78, 7, 81, 80, 68, 89, 62, 91, 89, 95, 8, 53, 50, 65, 58, 32, 44, 36, 83, 56, 37, 21, 44, 70, 75, 37, 7, 65, 48, 66, 48, 94, 18, 97, 19, 29, 12, 86, 46, 32, 18, 51, 16, 89, 97, 86, 53, 3, 65, 2, 73, 59, 48, 40, 57, 7, 61, 8, 100, 0, 62, 67, 33, 60, 68, 90, 26, 88, 71, 97, 20, 54, 5, 80, 57, 54, 62, 70, 66, 23, 93, 15, 30, 5, 81, 26, 99, 97, 21, 41, 9, 87, 87, 50, 17, 29, 2, 82, 37, 79, 22, 6, 45, 70, 4, 49, 48, 53, 57, 78, 69, 66, 17, 92, 36, 83, 66], 'int32').reshape((1, 32, 4)), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
