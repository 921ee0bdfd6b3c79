# crash in const_fold.h: checked failed. Minuend 's value is 0U and it's dtype is uint while Subtrahend's dtype is uint, on a kernel with And, Cast, CommonSubexprElim, Select, alloc_buffer, if_then_else, max, min, min_value,…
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
        def main(A: T.Buffer((64,), 'int32'), B: T.Buffer((64, 8), 'int32')):
            bx = T.launch_thread('blockIdx.x', 2)
            tx = T.launch_thread('threadIdx.x', 32)
            shared1 = T.alloc_buffer((32,), 'int32', scope='shared')
            for i2 in range(1):
                shared1[31 - tx] = T.Cast('int16', bx)
                B[bx * 32 + tx, T.min(T.max(T.if_then_else(T.And(0 <= 5 - T.Select(T.min_value('uint32') + T.Cast('uint32', i2) < T.min_value('uint32'), 1, 2), 5 - T.Select(T.min_value('uint32') + T.Cast('uint32', i2) < T.min_value('uint32'), 1, 2) < 32), T.Cast('int32', shared1[5 - T.Select(T.min_value('uint32') + T.Cast('uint32', i2) < T.min_value('uint32'), 1, 2)]), 0) - -4, 0), 7)] = B[bx, T.Cast('int32', shared1[T.Select(T.min_value('uint32') < T.min_value('uint32'), 1, 2)])]

    mod = Module.clone()

    with target, tvm.transform.PassContext(opt_level=3):
        mod = tirx.transform.CommonSubexprElim()(mod)
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search("(?i)checked failed\\. Minuend 's value is 0U and it's dtype is uint while Subtrahend's dtype is uint", report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
