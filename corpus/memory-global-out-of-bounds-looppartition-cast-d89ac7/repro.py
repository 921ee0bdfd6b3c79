# memory in LoopPartition: global read out of bounds, on a kernel with Cast, Select, max, min, serial
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# A GPU may hide this fault. There, run it as:
#   compute-sanitizer --tool memcheck --error-exitcode 1 python repro.py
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
        def main(A: T.Buffer((64,), 'int32'), B: T.Buffer((9, 8), 'int32')):
            bx = T.launch_thread('blockIdx.x', 3)
            tx = T.launch_thread('threadIdx.x', 3)
            for i5 in T.serial(0, 5, annotations={'pragma_loop_partition_hint': 1}):
                B[bx * 3 + tx, T.min(T.max(T.Select(i5 >= T.Cast('int32', A[bx]), T.Cast('int32', A[T.min(T.max(T.Cast('int32', A[i5]), 0), 63)]), i5) - i5, 0), 7)] = A[T.Cast('int32', A[i5])]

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


    inputs = [
        np.array([12, 20, 36, 4, 31, 1, 8, -12, -16, -40, 30, 15, -24, 16, -28, 19, -28, 7, 34, -28, -8, -5, -13, 18, -34, 8, 22, 36, 12, 20, 39, 31, 8, 20, 6, 2, 3, -23, 4, 8, -37, 26, -6, 36, -39, -38, 5, -14, 24, -36, 4, -2, 31, -27, -17, -35, -15, -14, -16, -23, -40, -39, -29, 4], 'int32'),
        np.array([-19, 14, 25, -23, -28, 38, -7, -32, -1, -11, -39, -20, -1, 15, 24, -33, 16, -3, 34, 18, 1, 33, 8, -3, -25, 14, -14, 5, -12, 14, 14, 8, 8, 33, -20, -23, -39, -38, -27, -6, 40, -30, -10, -12, -23, 32, -24, 8, -32, 9, -36, -15, -31, 16, -2, -20, -37, -8, 0, -18, 7, 11, 26, -38, 29, 13, 22, -27, -39, -27, 4, 18], 'int32').reshape((9, 8)),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('global read out of bounds|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
