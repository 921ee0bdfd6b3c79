# wrong-result in RenormalizeSplitPattern: wrong values, on a kernel with Cast, FloorDiv, Mod, alloc_buffer, shared, vectorized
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
        def main(A: T.Buffer((64,), 'float32'), B: T.Buffer((3, 8), 'float32')):
            bx = T.launch_thread('blockIdx.x', 1)
            tx = T.launch_thread('threadIdx.x', 3)
            shared1 = T.alloc_buffer((3,), 'float32', scope='shared')
            for i2 in range(2):
                shared1[2 - tx] = T.Cast('float32', i2)
                for v3 in T.vectorized(2):
                    B[bx * 3 + tx, 4 + v3] = T.Cast('float32', T.Cast('int32', shared1[T.Cast('int32', shared1[i2])]) % -12 // 4)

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
        np.array([28.0, 16.0, 31.0, -36.0, 29.0, 14.0, 36.0, 6.0, -13.0, -26.0, 4.0, 4.0, -16.0, -9.0, -40.0, -22.0, -37.0, 38.0, 39.0, 39.0, -9.0, 6.0, -39.0, -9.0, -32.0, -9.0, -11.0, 2.0, -29.0, 0.0, 27.0, 1.0, 12.0, -26.0, -36.0, 31.0, 3.0, 30.0, -13.0, -23.0, -4.0, -24.0, 22.0, 2.0, 23.0, -32.0, 22.0, -19.0, -36.0, -24.0, 20.0, 14.0, 1.0, -31.0, 39.0, -6.0, -21.0, -38.0, 27.0, -20.0, -21.0, 29.0, -11.0, 10.0], 'float32'),
        np.array([28.0, 12.0, 35.0, 22.0, -10.0, 35.0, -13.0, 24.0, -23.0, -10.0, -15.0, 34.0, -13.0, -12.0, 31.0, -30.0, 31.0, 39.0, 0.0, 10.0, 14.0, -6.0, 34.0, 27.0], 'float32').reshape((3, 8)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([28.0, 16.0, 31.0, -36.0, 29.0, 14.0, 36.0, 6.0, -13.0, -26.0, 4.0, 4.0, -16.0, -9.0, -40.0, -22.0, -37.0, 38.0, 39.0, 39.0, -9.0, 6.0, -39.0, -9.0, -32.0, -9.0, -11.0, 2.0, -29.0, 0.0, 27.0, 1.0, 12.0, -26.0, -36.0, 31.0, 3.0, 30.0, -13.0, -23.0, -4.0, -24.0, 22.0, 2.0, 23.0, -32.0, 22.0, -19.0, -36.0, -24.0, 20.0, 14.0, 1.0, -31.0, 39.0, -6.0, -21.0, -38.0, 27.0, -20.0, -21.0, 29.0, -11.0, 10.0], 'float32'), np.array([0.016, 0.01, 0.0175, 0.02, 0.0165, 0.009, 0.02, 0.005, 0.0085, 0.015, 0.004, 0.004, 0.01, 0.0065, 0.022, 0.013, 0.0205, 0.021, 0.0215, 0.0215, 0.0065, 0.005, 0.0215, 0.0065, 0.018, 0.0065, 0.0075, 0.003, 0.0165, 0.002, 0.0155, 0.0025, 0.008, 0.015, 0.02, 0.0175, 0.0035, 0.017, 0.0085, 0.0135, 0.004, 0.014, 0.013, 0.003, 0.0135, 0.018, 0.013, 0.0115, 0.02, 0.014, 0.012, 0.009, 0.0025, 0.0175, 0.0215, 0.005, 0.0125, 0.021, 0.0155, 0.012, 0.0125, 0.0165, 0.0075, 0.007], 'float32'), np.array([0.016, 0.01, 0.0175, 0.02, 0.0165, 0.009, 0.02, 0.005, 0.0085, 0.015, 0.004, 0.004, 0.01, 0.0065, 0.022, 0.013, 0.0205, 0.021, 0.0215, 0.0215, 0.0065, 0.005, 0.0215, 0.0065, 0.018, 0.0065, 0.0075, 0.003, 0.0165, 0.002, 0.0155, 0.0025, 0.008, 0.015, 0.02, 0.0175, 0.0035, 0.017, 0.0085, 0.0135, 0.004, 0.014, 0.013, 0.003, 0.0135, 0.018, 0.013, 0.0115, 0.02, 0.014, 0.012, 0.009, 0.0025, 0.0175, 0.0215, 0.005, 0.0125, 0.021, 0.0155, 0.012, 0.0125, 0.0165, 0.0075, 0.007], 'float32')),
        (np.array([28.0, 12.0, 35.0, 22.0, -3.0, -3.0, -13.0, 24.0, -23.0, -10.0, -15.0, 34.0, -3.0, -3.0, 31.0, -30.0, 31.0, 39.0, 0.0, 10.0, -3.0, -3.0, 34.0, 27.0], 'float32').reshape((3, 8)), np.array([0.01595, 0.00795, 0.01945, 0.01295, 0.00345, 0.00345, 0.00845, 0.01395, 0.01345, 0.00695, 0.00945, 0.01895, 0.00345, 0.00345, 0.01745, 0.01695, 0.01745, 0.02145, 0.00195, 0.00695, 0.00345, 0.00345, 0.01895, 0.01545], 'float32').reshape((3, 8)), np.array([0.01595, 0.00795, 0.01945, 0.01295, 0.00345, 0.00345, 0.00845, 0.01395, 0.01345, 0.00695, 0.00945, 0.01895, 0.00345, 0.00345, 0.01745, 0.01695, 0.01745, 0.02145, 0.00195, 0.00695, 0.00345, 0.00345, 0.01895, 0.01545], 'float32').reshape((3, 8))),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
