# race in MergeSharedMemoryAllocations: shared read-write race, on stencil-multiply-sum j,iw->ij(float32[2], float32[11, 3]) under cross_thread, bind, cache_shared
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

    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm import te

    a0 = te.placeholder((2,), "float32", "a0")
    a1 = te.placeholder((11, 3), "float32", "a1")
    zero = tirx.const(0, "float32")
    padded = te.compute((4,), lambda j: tirx.if_then_else(tirx.all(1 <= j, j < 3), a0[j - 1], zero), "padded")
    w = te.reduce_axis((0, 3), "w")
    main = te.compute((11, 2), lambda i, j: te.sum(padded[j + w] * a1[i, w], axis=[w]), "main")
    func = te.create_prim_func([a0, a1, main])
    sch = s_tir.Schedule(func)
    block = sch.get_sblock("main")
    [i, j, w] = sch.get_loops(block)
    sch.reorder(j, i, w)
    sch.bind(j, "blockIdx.x")
    sch.bind(i, "threadIdx.y")
    sch.bind(w, "threadIdx.x")
    load = sch.cache_read(block, 0, "shared")
    sch.compute_at(load, i, preserve_unit_loops=True)
    parts = sch.split(sch.fuse(*sch.get_loops(load)[-1:]), [None, 11, 3])
    sch.bind(parts[1], "threadIdx.y")
    sch.bind(parts[2], "threadIdx.x")
    blocks, threads = sch.split(sch.fuse(*sch.get_loops(sch.get_sblock("padded"))[:1]), [None, 32])
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    mod = sch.mod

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
        outputs = [allocate(shape, dtype) for shape, dtype in results]
        executable["main"](*map(upload, arrays), *outputs)
        return [download(output) for output in outputs]


    inputs = [
        np.full((2,), 1.0, 'float32'),
        np.array([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 1.0], 'float32').reshape((11, 3)),
    ]
    outputs = run(inputs, [((11, 2), 'float32')])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('shared read-write race|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
