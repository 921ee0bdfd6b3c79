# wrong-result in FlattenBuffer: wrong values, on a kernel with Cast, Mod, alloc_buffer, max, shared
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
        def main(A: T.Buffer((64,), 'int64'), B: T.Buffer((32, 8), 'int64')):
            bx = T.launch_thread('blockIdx.x', 1)
            tx = T.launch_thread('threadIdx.x', 32)
            shared1 = T.alloc_buffer((32,), 'int64', scope='shared')
            for i2 in range(2):
                shared1[tx] = T.Cast('int64', tx)
                B[bx * 32 + tx, (T.Cast('int32', A[bx]) - i2) % 8] = shared1[T.Cast('int32', shared1[T.max(T.Cast('int32', A[i2]), 0)])]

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
        np.array([-37, -2, 27, 28, -24, 23, -37, -35, -35, 9, 31, 22, -8, -9, 27, -34, -29, -24, 21, -35, 17, -3, -31, 9, -20, 23, -6, -2, 0, -28, -11, 12, 9, -40, 8, 26, -2, -27, -35, 1, -21, 36, -19, -15, 36, 31, -6, 38, 22, -2, 37, -10, -26, -22, 12, 13, 1, -12, 16, -8, -15, -28, 23, 18], 'int64'),
        np.array([5, -39, -39, 23, 8, 32, -11, 25, 22, -6, -16, 33, -9, -23, 38, -39, -14, 21, -6, 26, 40, -7, -6, 1, 25, -8, 34, -11, -25, -16, 1, 15, -13, -30, 14, -10, 31, 7, -8, 10, -8, -15, 14, -10, 0, 30, 29, -30, -27, -9, -31, -2, 14, 37, -5, 39, -4, -32, -38, 15, -2, 7, 17, 39, -9, -33, -40, 37, 20, 29, -16, -29, 38, -4, 15, 16, 34, 14, 21, 6, 12, -35, 28, -31, 3, -28, -6, -40, 32, -6, -3, -27, 40, 21, -1, -10, -32, 33, -29, -26, -27, 40, 31, -6, 1, -31, 21, 15, 7, 22, 32, -36, 25, 19, -34, -12, 8, 29, 21, 16, -36, 38, 3, 26, -21, -3, 35, -14, -6, -2, 33, 15, 25, 22, 7, -36, 0, 13, 19, -9, 7, -31, 19, -39, -10, 6, -25, 16, -17, -28, 2, -26, 17, 32, 2, -7, -13, -40, 26, -37, 30, 32, 24, 1, 19, 2, 34, -10, 18, -3, 26, 29, -30, 4, -8, 38, -24, -36, 23, 29, 20, 28, 15, -2, -24, -15, -34, -19, -5, -21, 32, 22, -36, 27, 12, -4, 13, 2, 24, -5, -9, -5, 12, -27, 27, 33, 5, 37, -36, -24, -25, 33, 9, -15, 23, 19, -27, 2, -32, -33, 13, 20, 24, 14, 34, -9, -34, 37, -7, -22, 35, 34, -15, 11, 2, -7, -39, -17, 29, 38, 26, 16, 38, 5, -14, 20, -15, -32, -24, 39, 2, 9, -21, -11, 5, 8], 'int64').reshape((32, 8)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([-37, -2, 27, 28, -24, 23, -37, -35, -35, 9, 31, 22, -8, -9, 27, -34, -29, -24, 21, -35, 17, -3, -31, 9, -20, 23, -6, -2, 0, -28, -11, 12, 9, -40, 8, 26, -2, -27, -35, 1, -21, 36, -19, -15, 36, 31, -6, 38, 22, -2, 37, -10, -26, -22, 12, 13, 1, -12, 16, -8, -15, -28, 23, 18], 'int64'), 0, 0),
        (np.array([5, -39, 0, 0, 8, 32, -11, 25, 22, -6, 0, 0, -9, -23, 38, -39, -14, 21, 0, 0, 40, -7, -6, 1, 25, -8, 0, 0, -25, -16, 1, 15, -13, -30, 0, 0, 31, 7, -8, 10, -8, -15, 0, 0, 0, 30, 29, -30, -27, -9, 0, 0, 14, 37, -5, 39, -4, -32, 0, 0, -2, 7, 17, 39, -9, -33, 0, 0, 20, 29, -16, -29, 38, -4, 0, 0, 34, 14, 21, 6, 12, -35, 0, 0, 3, -28, -6, -40, 32, -6, 0, 0, 40, 21, -1, -10, -32, 33, 0, 0, -27, 40, 31, -6, 1, -31, 0, 0, 7, 22, 32, -36, 25, 19, 0, 0, 8, 29, 21, 16, -36, 38, 0, 0, -21, -3, 35, -14, -6, -2, 0, 0, 25, 22, 7, -36, 0, 13, 0, 0, 7, -31, 19, -39, -10, 6, 0, 0, -17, -28, 2, -26, 17, 32, 0, 0, -13, -40, 26, -37, 30, 32, 0, 0, 19, 2, 34, -10, 18, -3, 0, 0, -30, 4, -8, 38, -24, -36, 0, 0, 20, 28, 15, -2, -24, -15, 0, 0, -5, -21, 32, 22, -36, 27, 0, 0, 13, 2, 24, -5, -9, -5, 0, 0, 27, 33, 5, 37, -36, -24, 0, 0, 9, -15, 23, 19, -27, 2, 0, 0, 13, 20, 24, 14, 34, -9, 0, 0, -7, -22, 35, 34, -15, 11, 0, 0, -39, -17, 29, 38, 26, 16, 0, 0, -14, 20, -15, -32, -24, 39, 0, 0, -21, -11, 5, 8], 'int64').reshape((32, 8)), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
