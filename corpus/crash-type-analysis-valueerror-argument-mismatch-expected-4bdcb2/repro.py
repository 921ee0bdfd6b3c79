# crash in type_analysis.cc: ValueError: argument N type mismatch: expected _, on Relax 6 operators(float32[33, 4], float32[4, 8], float32[33, 8]) under EliminateCommonSubexpr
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

        @R.function(pure=False)
        def main(x0: R.Tensor((33, 4), 'float32'), x2: R.Tensor((4, 8), 'float32'), x3: R.Tensor((33, 8), 'float32')):
            v3 = R.matmul(x0, x2)
            v5 = R.negative(v3)
            v6 = R.memory.view(v5, R.shape([33 * 8]))
            v7 = R.negative(x3)
            v9 = R.memory.view(v5, R.shape([33, 8]))
            v10 = R.add(v9, v7)
            return v10

    mod = Module.clone()

    with target, tvm.transform.PassContext(opt_level=3, config={'relax.backend.use_cuda_graph': True}):
        mod = relax.transform.EliminateCommonSubexpr()(mod)
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)type mismatch: expected', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
