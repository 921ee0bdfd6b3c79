# race in ThreadSync: shared read-write race, on a kernel with Cast, alloc_buffer, attr, min, shared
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

    exec((HERE / 'fix_stale_double_buffer.py').read_text(), {'__name__': 'patch'})
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    @I.ir_module
    class Module:

        @T.prim_func(s_tir=True)
        def main(A: T.Buffer((64,), 'float16'), B: T.Buffer((9, 8), 'float16')):
            bx = T.launch_thread('blockIdx.x', 3)
            tx = T.launch_thread('threadIdx.x', 3)
            for i2 in range(5):
                staged1 = T.alloc_buffer((3,), 'float16', scope='shared')
                with T.attr(staged1.data, 'double_buffer_scope', 1):
                    staged1[tx] = T.Cast('int64', i2)
                B[bx * 3 + tx, i2] = staged1[T.min(i2, 2)]

    mod = Module.clone()

    with target, tvm.transform.PassContext(opt_level=3, config={'tirx.UnrollLoop': {'auto_max_step': 16, 'auto_max_depth': 1, 'auto_max_extent': 4, 'explicit_unroll': True, 'unroll_local_access': False}}):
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
        np.array([-30.0, 1.0, 17.0, 39.0, 10.0, 18.0, 30.0, 8.0, 6.0, 25.0, 20.0, -20.0, -38.0, -40.0, -29.0, 13.0, 3.0, -19.0, 27.0, 10.0, 12.0, 32.0, -36.0, 27.0, 0.0, -18.0, 34.0, 7.0, -16.0, 40.0, -27.0, 29.0, 10.0, -15.0, 23.0, 40.0, -12.0, -37.0, -24.0, 26.0, 35.0, 20.0, -27.0, -11.0, -19.0, -22.0, -19.0, 34.0, 15.0, 35.0, 31.0, 37.0, -4.0, 5.0, 38.0, 33.0, -33.0, -32.0, -19.0, -5.0, 27.0, -8.0, 26.0, 10.0], 'float16'),
        np.array([39.0, -27.0, -18.0, 14.0, -24.0, 12.0, 30.0, 16.0, 34.0, -37.0, -30.0, -14.0, -7.0, 14.0, 40.0, 34.0, -4.0, 33.0, -5.0, 16.0, -32.0, -12.0, -3.0, 13.0, -6.0, 31.0, 13.0, -20.0, 15.0, -5.0, -26.0, -23.0, -26.0, -38.0, -36.0, 37.0, 39.0, 8.0, -4.0, -23.0, -15.0, -30.0, 28.0, 9.0, 13.0, 35.0, -27.0, 17.0, -33.0, -29.0, 34.0, -17.0, 25.0, 24.0, 22.0, -20.0, 33.0, 33.0, -16.0, 38.0, -1.0, -10.0, -6.0, 29.0, -35.0, 25.0, 13.0, -16.0, 33.0, 12.0, -32.0, 38.0], 'float16').reshape((9, 8)),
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
