# crash in onnx_frontend._normalize_constant_axes: ValueError: cannot use and / or / not operator to Expr, hint: use tvm.tirx.all / tvm.tirx.any, if it is None checking, use node is not None, on ONNX 6 operators(float32[n=4, 1])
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

    import onnx

    model = onnx.parser.parse_model(
        '<\n'
        '   ir_version: 8,\n'
        '   opset_import: ["" : 15]\n'
        '>\n'
        'reduced (float[n,1] x0) => (float[?,?] y4) \n'
        '   <int64[2] c1 =  {5,5}, int64[2] c2 =  {2,-3}, int64 c5 =  {0}, int64 c8 =  {5}, int64[1] c10 =  {0}, int64[1] c12 =  {0}>\n'
        '{\n'
        '   y6 = Shape (x0)\n'
        '   y7 = Gather (y6, c5)\n'
        '   y9 = Sub (y7, c8)\n'
        '   y11 = Unsqueeze (y9, c10)\n'
        '   y13 = Concat <axis: int = 0> (y11, c12)\n'
        '   y4 = Slice (x0, c1, c2, y13)\n'
        '}'
    )
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.relax.frontend.onnx import from_onnx

    mod = from_onnx(model, shape_dict={})

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)ValueError: cannot use and / or / not operator to Expr, hint: use tvm\\.tirx\\.all / tvm\\.tirx\\.any, if it is None checking, use node is not None', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
