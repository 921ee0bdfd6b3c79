# race in MergeSharedMemoryAllocations: shared read-write race, on a kernel with Cast, Mod, alloc_buffer, shared
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# A GPU may hide this fault. There, run it as:
#   compute-sanitizer --tool racecheck --error-exitcode 1 python repro.py
# Read its output, since a race within a warp is only a warning.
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
        def main(A: T.Buffer((64,), 'int16'), B: T.Buffer((33, 8), 'int16')):
            bx = T.launch_thread('blockIdx.x', 1)
            tx = T.launch_thread('threadIdx.x', 33)
            shared1 = T.alloc_buffer((33,), 'int16', scope='shared')
            for i2 in range(3):
                shared1[(tx + i2) % 33] = T.Cast('int16', i2)
                B[bx * 33 + tx, i2] = shared1[bx]
            shared4 = T.alloc_buffer((33,), 'int16', scope='shared')
            for i5 in range(1):
                shared4[(tx + i5) % 33] = T.Cast('int16', i5)

    mod = Module.clone()

    with target, tvm.transform.PassContext(opt_level=3, config={'tirx.merge_static_smem': True}):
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
        np.array([22, -29, -6, 12, 31, 3, -10, 30, -11, 27, -7, -13, -5, -35, -8, 0, 18, 3, 1, -1, 7, 14, 0, 2, -32, 15, -28, -8, -33, -21, -18, -9, -8, -6, -25, 26, 32, 27, 7, 0, -1, 15, -30, -19, -36, -27, -24, -37, 12, -2, 31, -35, 7, -14, 14, 22, -21, 23, 16, 3, 5, 4, 33, 25], 'int16'),
        stored['array0'].view('int16'),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('shared read-write race|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
