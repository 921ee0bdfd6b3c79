# crash in merge_shared_memory_allocations.cc: check (it != scope.buffer_byte_offsets.end()), on multiply-sum j,iw->ij(float32[1], float32[2, 3]) under cross_thread, bind, cache_shared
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
    from tvm import te

    a0 = te.placeholder((1,), "float32", "a0")
    a1 = te.placeholder((2, 3), "float32", "a1")
    w = te.reduce_axis((0, 3), "w")
    main = te.compute((2, 1), lambda i, j: te.sum(a0[j] * a1[i, w], axis=[w]), "main")
    func = te.create_prim_func([a0, a1, main])
    sch = s_tir.Schedule(func)
    block = sch.get_sblock("main")
    [i, j, w] = sch.get_loops(block)
    sch.bind(i, "threadIdx.y")
    sch.bind(w, "threadIdx.x")
    load = sch.cache_read(block, 0, "shared")
    sch.compute_at(load, i, preserve_unit_loops=True)
    parts = sch.split(sch.fuse(*sch.get_loops(load)[-1:]), [None, 2, 3])
    sch.bind(parts[1], "threadIdx.y")
    sch.bind(parts[2], "threadIdx.x")
    mod = sch.mod

    with target, tvm.transform.PassContext(opt_level=3, config={'tirx.merge_static_smem': True}):
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)\\(it != scope\\.buffer_byte_offsets\\.end\\(\\)\\)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
