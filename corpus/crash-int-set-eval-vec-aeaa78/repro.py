# crash in int_set.cc: check (eval_vec_), on sum ijklw->ij(float32[1, 2, 4, 4, 1]) under fuse, split, reorder, cache_shared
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

    a0 = te.placeholder((1, 2, 4, 4, 1), "float32", "a0")
    k = te.reduce_axis((0, 4), "k")
    l = te.reduce_axis((0, 4), "l")
    w = te.reduce_axis((0, 1), "w")
    main = te.compute((1, 2), lambda i, j: te.sum(a0[i, j, k, l, w], axis=[k, l, w]), "main")
    func = te.create_prim_func([a0, main])
    sch = s_tir.Schedule(func)
    block = sch.get_sblock("main")
    [i, j, k, l, w] = sch.get_loops(block)
    r1 = sch.fuse(k, l)
    r2, r3 = sch.split(r1, [None, 8])
    s4, s5 = sch.split(i, [None, 1])
    sch.reorder(r3, s4, s5, j, r2, w)
    unit = sch.add_unit_loop(r3)
    sch.bind(unit, "blockIdx.x")
    load = sch.cache_read(block, 0, "shared")
    sch.compute_at(load, r3, preserve_unit_loops=True)
    parts = sch.split(sch.fuse(*sch.get_loops(load)[-5:]), [None, 2])
    sch.vectorize(parts[-1])
    mod = sch.mod

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)\\(eval_vec_\\)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
