# crash in dlight RMSNorm: ValueError: too many values to unpack (expected N), on rms_norm(rms_norm(float64[1, 1, 2], float64[2]), float64[2])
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
        '   ir_version: 11,\n'
        '   opset_import: ["" : 23]\n'
        '>\n'
        'main (double[1,1,2] x0, double[2] x1, double[2] x2) => (double[1,1,2] "RMSNormalization:1:0") {\n'
        '   "RMSNormalization:0:0" = RMSNormalization <axis: int = 2, epsilon: float = 1> (x0, x1)\n'
        '   "RMSNormalization:1:0" = RMSNormalization <axis: int = 2, epsilon: float = 1> ("RMSNormalization:0:0", x2)\n'
        '}'
    )
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.relax.frontend.onnx import from_onnx

    mod = from_onnx(model, shape_dict={'x0': [1, 1, 2], 'x1': [2], 'x2': [2]})

    with target, tvm.transform.PassContext(opt_level=3):
        mod = relax.backend.DispatchSortScan()(mod)
        mod = relax.get_pipeline("zero")(mod)
        mod = dl.ApplyDefaultSchedule(dl.gpu.LowBatchGEMV(), dl.gpu.Transpose(), dl.gpu.RMSNorm(), dl.gpu.Matmul(), dl.gpu.GEMV(), dl.gpu.Reduction(), dl.gpu.GeneralReduction(), dl.gpu.Fallback())(mod)
        executable = tvm.compile(mod, target, relax_pipeline="default_build")
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)ValueError: too many values to unpack \\(expected', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
