# invalid-cuda in code generation: no operator + matches these operands, on a kernel with kernel
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# This bug shows on sm_89, sm_90, and not on sm_75, sm_80, sm_86.
import argparse
import os
import pathlib
import re
import signal
import sys
import traceback

PASS, THIS_BUG, CANNOT_TELL = 0, 1, 125
HERE = pathlib.Path(__file__).parent
SEEN_ON = 'sm_89'
SHOWS_ON = ['sm_89', 'sm_90']
NEEDS = 'This bug shows on sm_89, sm_90, and not on sm_75, sm_80, sm_86.'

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
    if ARCH not in SHOWS_ON and not ASKED:
        print(NEEDS, "It needs no card.")
        ARCH = SEEN_ON
    print(f"Building for {ARCH}.", flush=True)

    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    @I.ir_module
    class Module:

        @T.prim_func(s_tir=True)
        def main(A: T.Buffer((2,), 'float8_e4m3fn'), B: T.Buffer((2,), 'float8_e4m3fn')):
            tx = T.launch_thread('threadIdx.x', 2)
            B[tx] = A[tx] + A[tx]

    mod = Module.clone()

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)

    if not tvm.cuda().exist:
        # With no driver, TVM stops at CUDA source.
        from tvm.support import nvcc

        modules = [executable.mod]
        for module in modules:
            modules.extend(module.imports)
            if module.kind == "cuda":
                with target:
                    nvcc.compile_cuda(module.inspect_source(), compiler="nvrtc")
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)matches these operands', report):
        leave(THIS_BUG)
    give_up("It fails in another way." + " " + NEEDS)
if ARCH not in SHOWS_ON:
    give_up(f"It passes on {ARCH}, which says nothing. {NEEDS}")
print("pass")
leave(PASS)
