# wrong-result in LoopPartition: wrong values, on a kernel with Cast, If, likely, max, min, serial, truncdiv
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
    @I.ir_module
    class Module:

        @T.prim_func(s_tir=True)
        def main(A: T.Buffer((64,), 'int32'), B: T.Buffer((24, 8), 'int32')):
            bx = T.launch_thread('blockIdx.x', 3)
            tx = T.launch_thread('threadIdx.x', 8)
            for i5 in T.serial(0, tx):
                if T.likely(i5 == 1):
                    B[bx * 8 + tx, T.truncdiv(bx, 8)] = T.Cast('int32', bx)
                else:
                    B[bx * 8 + tx, T.min(T.max(tx + i5, 0), 7)] = T.Cast('int32', bx)

    mod = Module.clone()

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)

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
        np.array([3, -26, 7, -23, 1, -11, -28, -30, -4, 8, -32, -21, -20, -6, -33, -36, -17, -34, -8, 5, 16, -18, 10, 39, 17, -22, 34, 10, -2, -30, 4, -3, 18, -20, 3, 3, -30, 1, -29, 10, 35, -31, -12, -10, -11, -36, 21, -10, 0, -11, -9, -11, 12, 12, -8, 2, -25, 27, -1, -5, -8, -23, -8, 22], 'int32'),
        np.array([-39, 37, -4, 40, -20, -28, 28, -4, -38, -32, 17, -20, 11, 28, 2, -16, -14, 25, 11, -38, 38, 24, -34, -29, -7, 20, 40, 8, -17, 5, -25, 31, -10, 24, 20, -30, 17, -27, -15, 1, 40, -27, 34, -12, -23, -37, 37, -22, 38, 15, -15, -25, -18, -25, 36, -25, -18, 2, 9, 4, 0, -25, 20, 17, 8, -35, -32, 29, 38, -10, -22, -1, -2, 5, 12, 29, 38, 22, 28, -4, -34, -39, -30, -32, -26, -16, 14, 15, -39, 6, -15, -25, 2, -20, -23, -25, -2, 16, -25, 36, 33, -28, -13, -35, -40, -10, 15, -34, -38, -9, -23, 28, -1, 1, 37, -18, 4, 21, -11, -19, 2, 3, 34, -14, -34, 40, 3, 5, -40, -14, 16, 37, -14, 8, -2, -40, -38, 34, -14, -37, 39, -25, 16, -8, 35, -30, -1, 20, 11, -28, 19, -10, 37, -21, 16, 33, 6, 18, 19, 19, -35, -4, -28, 1, 38, -5, 5, 4, 9, 34, 20, 18, 25, 11, 15, 28, -39, 3, -20, -2, 7, 31, 29, 23, -39, -25, -25, -21, -17, -15, 35, 18], 'int32').reshape((24, 8)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([3, -26, 7, -23, 1, -11, -28, -30, -4, 8, -32, -21, -20, -6, -33, -36, -17, -34, -8, 5, 16, -18, 10, 39, 17, -22, 34, 10, -2, -30, 4, -3, 18, -20, 3, 3, -30, 1, -29, 10, 35, -31, -12, -10, -11, -36, 21, -10, 0, -11, -9, -11, 12, 12, -8, 2, -25, 27, -1, -5, -8, -23, -8, 22], 'int32'), 0, 0),
        (np.array([-39, 37, -4, 40, -20, -28, 28, -4, -38, 0, 17, -20, 11, 28, 2, -16, 0, 25, 0, -38, 38, 24, -34, -29, 0, 20, 40, 0, -17, 0, -25, 31, 0, 24, 20, -30, 0, -27, 0, 0, 0, -27, 34, -12, -23, 0, 37, 0, 0, 15, -15, -25, -18, -25, 0, 0, 0, 2, 9, 4, 0, -25, 20, 0, 8, -35, -32, 29, 38, -10, -22, -1, -2, 1, 12, 29, 38, 22, 28, -4, 1, -39, 1, -32, -26, -16, 14, 15, 1, 6, -15, 1, 2, 1, -23, -25, 1, 16, -25, 36, 1, -28, 1, 1, 1, -10, 15, -34, -38, 1, -23, 1, 1, 1, 37, -18, 4, 21, 1, 1, 1, 3, 34, -14, -34, 40, 3, 1, -40, -14, 16, 37, -14, 8, -2, -40, -38, 2, -14, -37, 39, -25, 16, -8, 2, -30, 2, 20, 11, -28, 19, -10, 2, -21, 16, 2, 6, 2, 19, 19, 2, -4, -28, 1, 2, -5, 2, 2, 2, 34, 20, 18, 25, 2, 15, 2, 2, 3, -20, -2, 7, 31, 2, 2, 2, -25, -25, -21, -17, -15, 35, 2], 'int32').reshape((24, 8)), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
