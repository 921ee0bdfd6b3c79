# memory in schedule: uninitialised data reaches an output, on stencil-sum k->(float32[1]) under rfactor, fuse, decompose_reduction
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# A GPU may hide this fault. There, run it as:
#   compute-sanitizer --tool initcheck --error-exitcode 1 python repro.py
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
    from tvm import te

    a0 = te.placeholder((1,), "float32", "a0")
    zero = tirx.const(0, "float32")
    padded = te.compute((3,), lambda k: tirx.if_then_else(tirx.all(1 <= k, k < 2), a0[k - 1], zero), "padded")
    k = te.reduce_axis((0, 1), "k")
    w = te.reduce_axis((0, 3), "w")
    main = te.compute((), lambda: te.sum(padded[k + w], axis=[k, w]), "main")
    func = te.create_prim_func([a0, main])
    sch = s_tir.Schedule(func)
    block = sch.get_sblock("main")
    [k, w] = sch.get_loops(block)
    r1, r2 = sch.split(w, [None, 4])
    block = sch.rfactor(r2, factor_axis=0)
    [k, r1, r2] = sch.get_loops(block)
    r3 = sch.fuse(k, r1)
    unit = sch.add_unit_loop(r3)
    sch.bind(unit, "blockIdx.x")
    sch.decompose_reduction(block, r3)
    blocks, threads = sch.split(sch.fuse(*sch.get_loops(sch.get_sblock("padded"))[:1]), [None, 32])
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    blocks, threads = sch.split(sch.add_unit_loop(sch.get_loops(sch.get_sblock("main"))[0]), [None, 1])
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    mod = sch.mod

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
        outputs = [allocate(shape, dtype) for shape, dtype in results]
        executable["main"](*map(upload, arrays), *outputs)
        return [download(output) for output in outputs]


    inputs = [
        np.full((1,), 1.0, 'float32'),
    ]
    outputs = run(inputs, [((), 'float32')])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('uninitialised data reaches an output|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
