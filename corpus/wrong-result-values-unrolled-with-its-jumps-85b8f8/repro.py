# wrong-result in UnrollLoop: wrong values, on a kernel with serial, vectorized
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
        def main(A: T.Buffer((64,), 'int16'), B: T.Buffer((8, 8), 'int16')):
            with T.launch_thread('blockIdx.x', 2) as bx:
                tx = T.launch_thread('threadIdx.x', 4)
                for i3 in T.serial(1, 6, annotations={'pragma_auto_unroll_max_step': 16}):
                    for i4 in T.serial(0, 3):
                        for v5 in T.vectorized(4):
                            B[bx * 4 + tx, 4 + v5] = A[i4]
                        continue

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
        np.array([-15, -11, -29, -3, 35, -4, -9, 5, 31, -21, -38, -10, 34, 26, -22, 13, 19, 3, 36, 6, -3, -34, 21, -26, 5, -16, 39, -20, 22, -18, 15, 15, 19, 22, -29, -15, 30, 31, -36, -18, -12, -13, -25, -4, -38, -35, 3, 30, -10, 7, 34, 39, -14, 33, 0, 26, -32, 36, 6, -26, 12, 31, -29, -34], 'int16'),
        np.array([22, 32, 37, 34, 8, -38, 2, -11, -5, 16, -8, -13, 29, -7, 10, -40, -34, 27, 13, 29, 40, 39, -35, 28, 13, 22, 14, 19, 6, 8, 8, -22, -24, 3, -30, -4, 29, 7, 36, 0, -20, -22, -2, 26, 13, -25, 37, -14, -4, 17, -28, 6, 27, -23, 9, 37, -3, -10, -33, 30, -18, 3, -24, -10], 'int16').reshape((8, 8)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([-15, -11, -29, -3, 35, -4, -9, 5, 31, -21, -38, -10, 34, 26, -22, 13, 19, 3, 36, 6, -3, -34, 21, -26, 5, -16, 39, -20, 22, -18, 15, 15, 19, 22, -29, -15, 30, 31, -36, -18, -12, -13, -25, -4, -38, -35, 3, 30, -10, 7, 34, 39, -14, 33, 0, 26, -32, 36, 6, -26, 12, 31, -29, -34], 'int16'), 0, 0),
        (np.array([22, 32, 37, 34, -29, -29, -29, -29, -5, 16, -8, -13, -29, -29, -29, -29, -34, 27, 13, 29, -29, -29, -29, -29, 13, 22, 14, 19, -29, -29, -29, -29, -24, 3, -30, -4, -29, -29, -29, -29, -20, -22, -2, 26, -29, -29, -29, -29, -4, 17, -28, 6, -29, -29, -29, -29, -3, -10, -33, 30, -29, -29, -29, -29], 'int16').reshape((8, 8)), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
