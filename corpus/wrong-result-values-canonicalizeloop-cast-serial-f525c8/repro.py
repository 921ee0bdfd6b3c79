# wrong-result in CanonicalizeLoop: wrong values, on a kernel with Cast, serial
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
        def main(A: T.Buffer((64,), 'float32'), B: T.Buffer((16, 8), 'float32')):
            bx = T.launch_thread('blockIdx.x', 2)
            tx = T.launch_thread('threadIdx.x', 8)
            for i5 in T.serial(1, 5):
                for i6 in T.serial(1, i5):
                    B[bx * 8 + tx, T.Cast('int32', T.Cast('int8', i5))] = A[i6]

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
        np.array([14.0, -5.0, 13.0, -2.0, -6.0, 18.0, 26.0, 11.0, 15.0, -33.0, -21.0, -17.0, -3.0, -8.0, 26.0, 10.0, -28.0, 29.0, 31.0, -25.0, -18.0, 26.0, -5.0, -17.0, 12.0, 11.0, 37.0, -7.0, 34.0, -29.0, 5.0, 14.0, -1.0, -11.0, 12.0, 4.0, -1.0, -6.0, -37.0, -10.0, 33.0, 8.0, 28.0, -5.0, 27.0, -36.0, -40.0, 33.0, -12.0, 14.0, -26.0, 5.0, -21.0, 1.0, 13.0, 37.0, -31.0, 13.0, 13.0, 22.0, -18.0, 37.0, 5.0, 16.0], 'float32'),
        np.array([-20.0, -39.0, -38.0, 14.0, -32.0, -20.0, -18.0, 5.0, 22.0, 22.0, -9.0, 19.0, 5.0, -37.0, 25.0, -39.0, 11.0, 30.0, -4.0, 11.0, -11.0, 34.0, 35.0, 6.0, -36.0, 10.0, 13.0, 32.0, -38.0, -38.0, -5.0, 33.0, 20.0, 24.0, -37.0, 26.0, 7.0, -36.0, -15.0, 27.0, 36.0, -34.0, 13.0, 23.0, -5.0, -1.0, 34.0, 19.0, -19.0, -10.0, -14.0, -13.0, 12.0, 16.0, -13.0, -6.0, 12.0, 28.0, 4.0, 30.0, -32.0, 29.0, -25.0, -22.0, 13.0, -40.0, -25.0, 29.0, -37.0, 34.0, -13.0, -39.0, 15.0, 20.0, -10.0, 8.0, -17.0, -18.0, 29.0, 40.0, -14.0, 16.0, -8.0, -24.0, -40.0, 28.0, 38.0, -6.0, -3.0, 36.0, 22.0, 19.0, 10.0, 30.0, 40.0, -8.0, 30.0, 16.0, -24.0, -17.0, -23.0, 10.0, 15.0, -33.0, 5.0, 16.0, -24.0, -28.0, 10.0, 38.0, 0.0, -37.0, 36.0, 14.0, -29.0, 11.0, 17.0, 2.0, 13.0, -11.0, -12.0, -28.0, 36.0, 40.0, -17.0, -28.0, -31.0, -7.0], 'float32').reshape((16, 8)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([14.0, -5.0, 13.0, -2.0, -6.0, 18.0, 26.0, 11.0, 15.0, -33.0, -21.0, -17.0, -3.0, -8.0, 26.0, 10.0, -28.0, 29.0, 31.0, -25.0, -18.0, 26.0, -5.0, -17.0, 12.0, 11.0, 37.0, -7.0, 34.0, -29.0, 5.0, 14.0, -1.0, -11.0, 12.0, 4.0, -1.0, -6.0, -37.0, -10.0, 33.0, 8.0, 28.0, -5.0, 27.0, -36.0, -40.0, 33.0, -12.0, 14.0, -26.0, 5.0, -21.0, 1.0, 13.0, 37.0, -31.0, 13.0, 13.0, 22.0, -18.0, 37.0, 5.0, 16.0], 'float32'), np.array([0.009, 0.0045, 0.0085, 0.003, 0.005, 0.011, 0.015, 0.0075, 0.0095, 0.0185, 0.0125, 0.0105, 0.0035, 0.006, 0.015, 0.007, 0.016, 0.0165, 0.0175, 0.0145, 0.011, 0.015, 0.0045, 0.0105, 0.008, 0.0075, 0.0205, 0.0055, 0.019, 0.0165, 0.0045, 0.009, 0.0025, 0.0075, 0.008, 0.004, 0.0025, 0.005, 0.0205, 0.007, 0.0185, 0.006, 0.016, 0.0045, 0.0155, 0.02, 0.022, 0.0185, 0.008, 0.009, 0.015, 0.0045, 0.0125, 0.0025, 0.0085, 0.0205, 0.0175, 0.0085, 0.0085, 0.013, 0.011, 0.0205, 0.0045, 0.01], 'float32'), np.array([0.009, 0.0045, 0.0085, 0.003, 0.005, 0.011, 0.015, 0.0075, 0.0095, 0.0185, 0.0125, 0.0105, 0.0035, 0.006, 0.015, 0.007, 0.016, 0.0165, 0.0175, 0.0145, 0.011, 0.015, 0.0045, 0.0105, 0.008, 0.0075, 0.0205, 0.0055, 0.019, 0.0165, 0.0045, 0.009, 0.0025, 0.0075, 0.008, 0.004, 0.0025, 0.005, 0.0205, 0.007, 0.0185, 0.006, 0.016, 0.0045, 0.0155, 0.02, 0.022, 0.0185, 0.008, 0.009, 0.015, 0.0045, 0.0125, 0.0025, 0.0085, 0.0205, 0.0175, 0.0085, 0.0085, 0.013, 0.011, 0.0205, 0.0045, 0.01], 'float32')),
        (np.array([-20.0, -39.0, -5.0, 13.0, -2.0, -20.0, -18.0, 5.0, 22.0, 22.0, -5.0, 13.0, -2.0, -37.0, 25.0, -39.0, 11.0, 30.0, -5.0, 13.0, -2.0, 34.0, 35.0, 6.0, -36.0, 10.0, -5.0, 13.0, -2.0, -38.0, -5.0, 33.0, 20.0, 24.0, -5.0, 13.0, -2.0, -36.0, -15.0, 27.0, 36.0, -34.0, -5.0, 13.0, -2.0, -1.0, 34.0, 19.0, -19.0, -10.0, -5.0, 13.0, -2.0, 16.0, -13.0, -6.0, 12.0, 28.0, -5.0, 13.0, -2.0, 29.0, -25.0, -22.0, 13.0, -40.0, -5.0, 13.0, -2.0, 34.0, -13.0, -39.0, 15.0, 20.0, -5.0, 13.0, -2.0, -18.0, 29.0, 40.0, -14.0, 16.0, -5.0, 13.0, -2.0, 28.0, 38.0, -6.0, -3.0, 36.0, -5.0, 13.0, -2.0, 30.0, 40.0, -8.0, 30.0, 16.0, -5.0, 13.0, -2.0, 10.0, 15.0, -33.0, 5.0, 16.0, -5.0, 13.0, -2.0, 38.0, 0.0, -37.0, 36.0, 14.0, -5.0, 13.0, -2.0, 2.0, 13.0, -11.0, -12.0, -28.0, -5.0, 13.0, -2.0, -28.0, -31.0, -7.0], 'float32').reshape((16, 8)), np.array([0.012, 0.0215, 0.0045, 0.0085, 0.003, 0.012, 0.011, 0.0045, 0.013, 0.013, 0.0045, 0.0085, 0.003, 0.0205, 0.0145, 0.0215, 0.0075, 0.017, 0.0045, 0.0085, 0.003, 0.019, 0.0195, 0.005, 0.02, 0.007, 0.0045, 0.0085, 0.003, 0.021, 0.0045, 0.0185, 0.012, 0.014, 0.0045, 0.0085, 0.003, 0.02, 0.0095, 0.0155, 0.02, 0.019, 0.0045, 0.0085, 0.003, 0.0025, 0.019, 0.0115, 0.0115, 0.007, 0.0045, 0.0085, 0.003, 0.01, 0.0085, 0.005, 0.008, 0.016, 0.0045, 0.0085, 0.003, 0.0165, 0.0145, 0.013, 0.0085, 0.022, 0.0045, 0.0085, 0.003, 0.019, 0.0085, 0.0215, 0.0095, 0.012, 0.0045, 0.0085, 0.003, 0.011, 0.0165, 0.022, 0.009, 0.01, 0.0045, 0.0085, 0.003, 0.016, 0.021, 0.005, 0.0035, 0.02, 0.0045, 0.0085, 0.003, 0.017, 0.022, 0.006, 0.017, 0.01, 0.0045, 0.0085, 0.003, 0.007, 0.0095, 0.0185, 0.0045, 0.01, 0.0045, 0.0085, 0.003, 0.021, 0.002, 0.0205, 0.02, 0.009, 0.0045, 0.0085, 0.003, 0.003, 0.0085, 0.0075, 0.008, 0.016, 0.0045, 0.0085, 0.003, 0.016, 0.0175, 0.0055], 'float32').reshape((16, 8)), np.array([0.012, 0.0215, 0.0045, 0.0085, 0.003, 0.012, 0.011, 0.0045, 0.013, 0.013, 0.0045, 0.0085, 0.003, 0.0205, 0.0145, 0.0215, 0.0075, 0.017, 0.0045, 0.0085, 0.003, 0.019, 0.0195, 0.005, 0.02, 0.007, 0.0045, 0.0085, 0.003, 0.021, 0.0045, 0.0185, 0.012, 0.014, 0.0045, 0.0085, 0.003, 0.02, 0.0095, 0.0155, 0.02, 0.019, 0.0045, 0.0085, 0.003, 0.0025, 0.019, 0.0115, 0.0115, 0.007, 0.0045, 0.0085, 0.003, 0.01, 0.0085, 0.005, 0.008, 0.016, 0.0045, 0.0085, 0.003, 0.0165, 0.0145, 0.013, 0.0085, 0.022, 0.0045, 0.0085, 0.003, 0.019, 0.0085, 0.0215, 0.0095, 0.012, 0.0045, 0.0085, 0.003, 0.011, 0.0165, 0.022, 0.009, 0.01, 0.0045, 0.0085, 0.003, 0.016, 0.021, 0.005, 0.0035, 0.02, 0.0045, 0.0085, 0.003, 0.017, 0.022, 0.006, 0.017, 0.01, 0.0045, 0.0085, 0.003, 0.007, 0.0095, 0.0185, 0.0045, 0.01, 0.0045, 0.0085, 0.003, 0.021, 0.002, 0.0205, 0.02, 0.009, 0.0045, 0.0085, 0.003, 0.003, 0.0085, 0.0075, 0.008, 0.016, 0.0045, 0.0085, 0.003, 0.016, 0.0175, 0.0055], 'float32').reshape((16, 8))),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
