# crash in fuse_tir.cc: parameter expression _, on clip(stack(float32[1], float32[1], float32[1]))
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

    exec((HERE / 'fix_concat_of_unlike_symbols.py').read_text(), {'__name__': 'patch'})
    import onnx

    model = onnx.parser.parse_model(
        '<\n'
        '   ir_version: 8,\n'
        '   opset_import: ["" : 18]\n'
        '>\n'
        'main (float[1] a, float[1] b, float[1] c) => (float[3,1] "Clip:6:0") \n'
        '   <float[0] "constant:0" =  {}, int64[1] "constant:1" =  {0}, int64[1] "constant:2" =  {0}, int64[1] "constant:3" =  {0}, float "constant:4" =  {0}, float "constant:5" =  {0}>\n'
        '{\n'
        '   "Shape:0:0" = Shape ("constant:0")\n'
        '   "Gather:1:0" = Gather ("Shape:0:0", "constant:1")\n'
        '   "Unsqueeze:2:0" = Unsqueeze (a, "Gather:1:0")\n'
        '   "Unsqueeze:3:0" = Unsqueeze (b, "constant:2")\n'
        '   "Unsqueeze:4:0" = Unsqueeze (c, "constant:3")\n'
        '   "Concat:5:0" = Concat <axis: int = 0> ("Unsqueeze:2:0", "Unsqueeze:3:0", "Unsqueeze:4:0")\n'
        '   "Clip:6:0" = Clip ("Concat:5:0", "constant:4", "constant:5")\n'
        '}'
    )
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.relax.frontend.onnx import from_onnx

    mod = from_onnx(model, shape_dict={'a': [1], 'b': [1], 'c': [1]})

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)parameter expression', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
