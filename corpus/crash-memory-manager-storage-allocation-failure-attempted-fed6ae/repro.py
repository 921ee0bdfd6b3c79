# crash in memory_manager.cc: storage allocation failure, attempted to allocate N at offset N in region that is 72bytes, on torch.narrow(float32[n=4, 3, 6], 0, 3, 1) → stack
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
    import torch
    import torch.nn.functional as F
    from tvm.relax.frontend.torch import from_exported_program


    class Model(torch.nn.Module):
        def forward(self, x0):
            y = torch.narrow(x0, 0, 3, 1)
            y = torch.stack([y, y], -1)
            return y


    examples = (torch.zeros((4, 3, 6), dtype=torch.float32),)
    program = torch.export.export(Model(), examples, dynamic_shapes=[{0: torch.export.Dim.AUTO}])
    mod = from_exported_program(program, run_ep_decomposition=False)

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)

    if CARD is None:
        give_up("This bug shows at run time, and there is no CUDA device.")
    built, card = (int(re.search(r"\d+", name)[0]) for name in (ARCH, CARD))
    if built // 10 != card // 10 or built > card:
        give_up(f"It was built for {ARCH}, which this {CARD} card cannot run.")
    device = tvm.cuda()


    def upload(array):
        return tvm.runtime.tensor(array, device)


    def allocate(shape, dtype):
        return tvm.runtime.empty(shape, dtype, device)


    def download(tensor):
        return tensor.numpy()


    def flatten(result):
        if isinstance(result, tvm.runtime.Tensor):
            return [download(result)]
        if isinstance(result, (int, float)):
            return [np.array(result)]
        if "Shape" in type(result).__name__:
            return [np.array(list(result), "int64")]
        return [array for item in result for array in flatten(item)]


    vm = None


    def run(arrays, results):
        global vm
        # The default allocator rounds sizes up and recycles memory, which would hide overruns.
        vm = vm or relax.VirtualMachine(executable, [device, tvm.cpu()], memory_cfg="naive")
        return flatten(vm["main"](*map(upload, arrays)))


    inputs = [
        np.array([-3.2262588, -0.2201, -3.379535, -0.68233466, 2.6401484, -1.9092028, -1.5151261, 3.1936672, -0.54555625, -1.713979, -0.5207312, -1.2344922, 1.2599463, 1.8342909, 0.122337975, 0.102542624, 0.0059613436, -2.7003753, 2.563443, -0.8580196, -0.39196345, 0.82441884, -2.8208954, -2.3937695, 0.047784448, -3.0575378, 0.61658895, -3.7384038, 0.22051635, 3.3684247, -3.4316921, -3.9167364, 3.5486925, 2.8914366, 3.1796849, -2.4106984, 3.3448386, -3.2839844, 0.52729136, 2.6791372, -0.1563134, 2.5016618, 1.2818822, -0.8490256, -0.323903, 3.184873, -2.580953, 1.6262894, 2.9414737, 3.1124797, 1.1109704, -2.0785053, 1.6433941, -2.2323515, 1.8067813, 3.0530202, 3.1428692, 3.9583757, -3.9263322, 3.6920447, -1.9868048, -2.0567138, 0.8936126, -2.5210814, 2.0393453, 2.9061077, 2.4532075, 3.753252, 2.159058, 3.6949143, 1.0369847, -3.7452512], 'float32').reshape((4, 3, 6)),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)storage allocation failure, attempted to allocate', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
