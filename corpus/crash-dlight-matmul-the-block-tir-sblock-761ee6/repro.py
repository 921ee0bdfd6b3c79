# crash in dlight Matmul: the block s_tir.SBlock#N is an output block, on Relax matmul → negative → call_tir_inplace(float32[3, 6], float32[6, 4])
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

    exec((HERE / 'fix_respelled_buffer.py').read_text(), {'__name__': 'patch'})
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    SCRIPT = (
        '@I.ir_module\n'
        'class Module:\n'
        '\n'
        '    @T.prim_func(private=True, s_tir=True)\n'
        '    def kernel3(a: T.handle, b: T.handle):\n'
        '        rows = T.int64()\n'
        '        A, B = (T.match_buffer(a, (rows, 4)), T.match_buffer(b, (rows, 4)))\n'
        '        for i in range(rows):\n'
        '            for j in range(4):\n'
        "                with T.sblock('update'):\n"
        "                    vi, vj = T.axis.remap('SS', [i, j])\n"
        '                    A[vi, vj] = A[vi, vj] * 2 + B[vi, vj]\n'
        '\n'
        '    @R.function\n'
        "    def main(x0: R.Tensor((3, 6), 'float32'), x2: R.Tensor((6, 4), 'float32')):\n"
        '        with R.dataflow():\n'
        '            v1 = R.matmul(x0, x2)\n'
        '            v2 = R.negative(v1)\n'
        "            v3 = R.call_tir_inplace(Module.kernel3, (v2, v1), 0, R.Tensor((3, 4), 'float32'))\n"
        '            R.output(v3)\n'
        '        return v3\n'
    )
    Module = tvm.script.from_source(SCRIPT)
    mod = Module.clone()

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)is an output block', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
