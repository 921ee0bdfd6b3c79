# wrong-result in LoopPartition: wrong values, on a kernel with Cast, If, likely, min, serial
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
        def main(A: T.Buffer((64,), 'int16'), B: T.Buffer((9, 8), 'int16')):
            bx = T.launch_thread('blockIdx.x', 3)
            tx = T.launch_thread('threadIdx.x', 3)
            for i2 in T.serial(0, bx):
                if T.likely(i2 > tx):
                    B[bx * 3 + tx, T.min(bx, bx)] = T.Cast('int16', bx)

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
        np.array([-29, 3, -37, 20, 31, -33, 7, -30, 18, -5, 14, 23, 16, -19, -16, -8, -11, 25, -26, 1, 34, 17, -27, -30, 12, 38, -25, -23, -24, -15, -29, -32, -24, -13, 39, 26, 32, -25, 27, 30, 29, 19, -15, 5, 2, 29, -34, -34, 23, -7, 17, 27, 40, -29, 15, 36, 3, 24, 40, 37, -32, -22, 29, -20], 'int16'),
        np.array([-19, 23, -18, 7, -10, -6, -17, 40, 1, 33, -6, 19, -24, 4, 29, 15, 36, -27, -6, 21, -24, -20, -30, -10, 17, 18, 17, -38, -24, -13, 37, 0, 18, -16, -19, -19, 40, 21, 28, -13, -20, 25, -32, 7, 36, 16, -5, -31, 4, -21, 6, -12, -4, -31, 5, 5, 26, -13, 33, -18, -19, 39, -5, 27, 24, 29, -4, -14, -22, 5, 29, 3], 'int16').reshape((9, 8)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([-29, 3, -37, 20, 31, -33, 7, -30, 18, -5, 14, 23, 16, -19, -16, -8, -11, 25, -26, 1, 34, 17, -27, -30, 12, 38, -25, -23, -24, -15, -29, -32, -24, -13, 39, 26, 32, -25, 27, 30, 29, 19, -15, 5, 2, 29, -34, -34, 23, -7, 17, 27, 40, -29, 15, 36, 3, 24, 40, 37, -32, -22, 29, -20], 'int16'), 0, 0),
        (np.array([-19, 23, -18, 7, -10, -6, -17, 40, 1, 33, -6, 19, -24, 4, 29, 15, 36, -27, -6, 21, -24, -20, -30, -10, 17, 18, 17, -38, -24, -13, 37, 0, 18, -16, -19, -19, 40, 21, 28, -13, -20, 25, -32, 7, 36, 16, -5, -31, 4, -21, 2, -12, -4, -31, 5, 5, 26, -13, 33, -18, -19, 39, -5, 27, 24, 29, -4, -14, -22, 5, 29, 3], 'int16').reshape((9, 8)), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
