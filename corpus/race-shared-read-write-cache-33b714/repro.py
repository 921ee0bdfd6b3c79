# race in ThreadSync: shared read-write race, on multiply ij,j->ij(float32[2, 2], float32[2]) under bind, cache_shared
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# A GPU may hide this fault. There, run it as:
#   compute-sanitizer --tool racecheck --error-exitcode 1 python repro.py
import os
import pathlib
import re
import signal
import sys
import traceback

PASS, THIS_BUG, CANNOT_TELL = 0, 1, 125
HERE = pathlib.Path(__file__).parent


def leave(status):
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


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

    target = tvm.target.Target({'kind': 'cuda', 'arch': 'sm_80'})
    from tvm import te

    a0 = te.placeholder((2, 2), "float32", "a0")
    a1 = te.placeholder((2,), "float32", "a1")
    main = te.compute((2, 2), lambda i, j: a0[i, j] * a1[j], "main")
    func = te.create_prim_func([a0, a1, main])
    sch = s_tir.Schedule(func)
    block = sch.get_sblock("main")
    [i, j] = sch.get_loops(block)
    sch.bind(i, "threadIdx.z")
    sch.bind(j, "threadIdx.x")
    load = sch.cache_read(block, 1, "shared")
    sch.compute_at(load, j, preserve_unit_loops=True)
    parts = sch.split(sch.fuse(*sch.get_loops(load)[-1:]), [None, 2, 2])
    sch.bind(parts[1], "threadIdx.z")
    sch.bind(parts[2], "threadIdx.x")
    mod = sch.mod

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)

    if not tvm.cuda().exist:
        print("This bug shows at run time, and there is no CUDA device.")
        leave(CANNOT_TELL)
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
        np.full((2, 2), 1.0, 'float32'),
        np.full((2,), 1.0, 'float32'),
    ]
    outputs = run(inputs, [((2, 2), 'float32')])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    leave(THIS_BUG if re.search('shared read-write race|(?i:illegal|misaligned)', report) else CANNOT_TELL)
print("pass")
leave(PASS)
