# wrong-result in FlattenBuffer: wrong values, on a kernel with BitAnd, Cast, FloorDiv, Mod, alloc_buffer, decl_buffer, max, shared, truncdiv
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
        def main(A: T.Buffer((64,), 'int32'), B: T.Buffer((8, 8), 'int32')):
            bx = T.launch_thread('blockIdx.x', 1)
            tx = T.launch_thread('threadIdx.x', 8)
            shared1 = T.alloc_buffer((8,), 'int32', scope='shared')
            for i2 in range(3):
                shared1[(tx + i2) % 8] = T.Cast('int32', tx)
                B[bx * 8 + tx, i2 % 8 // 1] = shared1[bx]
            row6 = T.decl_buffer((8,), 'int32', data=B.data, elem_offset=tx * 8)
            row6[bx + tx] = B[tx, T.truncdiv(T.Cast('int32', A[bx]), 8)]
            B[bx * 8 + tx, (T.Cast('int32', A[tx & 15]) + T.Cast('int32', A[tx])) * 16 % 8] = T.max(B[tx, T.Cast('int32', A[tx]) * 16 % 8], T.Cast('int32', tx))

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
        np.array([16, -15, -3, 24, 14, 37, -34, 4, -19, 40, 2, 2, 10, 27, 30, -36, -25, 8, -6, 11, -24, 33, 31, 22, 38, 39, 36, -38, 19, -33, 8, 35, 32, -15, -29, -24, -3, 32, 7, 10, -1, -25, -29, 9, 27, -24, -2, 31, -4, -22, 24, -25, -37, 18, -38, 14, -15, -26, -28, -22, 17, -31, -9, -14], 'int32'),
        np.array([30, -34, 0, 11, -39, 31, -4, 39, -23, 28, -16, -26, 34, 29, 17, -29, -23, -40, -31, 18, -7, -11, -13, 27, -33, -14, 38, -35, -26, 17, -9, 32, -3, -9, 0, -1, -6, -5, 10, -34, 11, -39, -37, 32, 23, -24, -16, 29, -37, 5, 38, 23, 2, 40, 14, 29, 17, 6, -9, 1, -21, 21, 29, -19], 'int32').reshape((8, 8)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([16, -15, -3, 24, 14, 37, -34, 4, -19, 40, 2, 2, 10, 27, 30, -36, -25, 8, -6, 11, -24, 33, 31, 22, 38, 39, 36, -38, 19, -33, 8, 35, 32, -15, -29, -24, -3, 32, 7, 10, -1, -25, -29, 9, 27, -24, -2, 31, -4, -22, 24, -25, -37, 18, -38, 14, -15, -26, -28, -22, 17, -31, -9, -14], 'int32'), 0, 0),
        (np.array([6, 7, 6, 11, -39, 31, -4, 39, 1, 6, 6, -26, 34, 29, 17, -29, 2, 7, 6, 18, -7, -11, -13, 27, 3, 7, 6, 6, -26, 17, -9, 32, 4, 7, 6, -1, 6, -5, 10, -34, 5, 7, 6, 32, 23, 6, -16, 29, 6, 7, 6, 23, 2, 40, 6, 29, 7, 7, 6, 1, -21, 21, 29, 6], 'int32').reshape((8, 8)), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
