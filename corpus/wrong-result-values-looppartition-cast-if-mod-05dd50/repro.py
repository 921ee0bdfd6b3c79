# wrong-result in LoopPartition: wrong values, on a kernel with Cast, If, Mod, While, alloc_buffer, likely, local, serial, truncdiv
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

    stored = np.load(HERE / 'arrays.npz')
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    @I.ir_module
    class Module:

        @T.prim_func(s_tir=True)
        def main(A: T.Buffer((64,), 'int32'), B: T.Buffer((66, 8), 'int32')):
            bx = T.launch_thread('blockIdx.x', 2)
            tx = T.launch_thread('threadIdx.x', 33)
            for i4 in T.serial(-2, tx):
                for i5 in T.serial(0, 3, annotations={'pragma_loop_partition_hint': 1}):
                    left6 = T.alloc_buffer((1,), 'int32', scope='local')
                    left6[0] = i4
                    while left6[0] > 0:
                        B[bx * 33 + tx, T.truncdiv(T.Cast('int32', A[i5 * 32 % 64]), 1048577)] = T.Cast('int32', i4)
                        left6[0] = left6[0] - 1
                if T.likely(i4 == T.Cast('int32', A[T.Cast('int32', A[bx]) % 4])):
                    left7 = T.alloc_buffer((1,), 'int32', scope='local')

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
        np.array([-34, -11, 34, -25, 11, 15, 19, -35, 3, 11, 0, -36, -37, -19, -22, 29, 1, -14, -8, -40, 28, 20, -17, 31, -6, -33, -27, -40, 3, 1, -40, -27, 8, -26, -2, -8, -1, 13, 1, 35, 11, 8, -15, 36, 1, -19, 6, 11, -26, -31, 13, 36, -32, -5, -22, -2, 7, -29, -28, 35, 6, -2, -11, -5], 'int32'),
        stored['array0'].view('int32'),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([-34, -11, 34, -25, 11, 15, 19, -35, 3, 11, 0, -36, -37, -19, -22, 29, 1, -14, -8, -40, 28, 20, -17, 31, -6, -33, -27, -40, 3, 1, -40, -27, 8, -26, -2, -8, -1, 13, 1, 35, 11, 8, -15, 36, 1, -19, 6, 11, -26, -31, 13, 36, -32, -5, -22, -2, 7, -29, -28, 35, 6, -2, -11, -5], 'int32'), 0, 0),
        (stored['array1'].view('int32'), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
