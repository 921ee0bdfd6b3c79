# memory in LiftThreadBinding: global write out of bounds, on quantised GEMM(layout=KN, fused=True, symbolic=True)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# A GPU may hide this fault. There, run it as:
#   compute-sanitizer --tool memcheck --error-exitcode 1 python repro.py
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
    from tvm.relax.frontend import nn


    class Model(nn.Module):
        def main(self, x0, x1, x2):
            def weight(packed, scales):
                def element(*place):
                    n, k = place[::-1]
                    word = packed[(n, k // 8)[::-1]] >> (k % 8 * 4).astype("uint32")
                    field = word & tirx.const(15, "uint32")
                    value = field.astype('float32') - tirx.const(15 // 2, 'float32')
                    return value * scales[(n, k // 32)[::-1]]

                return te.compute((8, 128)[::-1], lambda i, j: element(i, j), name="dequantize")


            def product(x, w):
                k = te.reduce_axis((0, x.shape[2]), "k")
                return te.compute(
                    (*x.shape[:2], (8, 128)[0]),
                    lambda b, i, n: te.sum(x[b, i, k] * w[(n, k)[::-1]], k),
                    name="matmul",
                )


            return nn.op.tensor_expr_op(lambda x, *w: product(x, weight(*w)), "fused", [x0, x1, x2])


    specs = {'x0': ([1, 'n', 128], 'float32'), 'x1': ([16, 8], 'uint32'), 'x2': ([4, 8], 'float32')}
    spec = {name: nn.spec.Tensor(*each) for name, each in specs.items()}
    mod, _ = Model().export_tvm({"main": spec})

    with target, tvm.transform.PassContext(opt_level=3):
        mod = relax.backend.DispatchSortScan()(mod)
        mod = relax.get_pipeline("zero")(mod)
        mod = dl.ApplyDefaultSchedule(dl.gpu.LowBatchGEMV(), dl.gpu.Transpose(), dl.gpu.RMSNorm(), dl.gpu.Matmul(), dl.gpu.GEMV(), dl.gpu.Reduction(), dl.gpu.GeneralReduction(), dl.gpu.Fallback())(mod)
        executable = tvm.compile(mod, target, relax_pipeline="default_build")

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
        np.array([0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, -1.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], 'float32').reshape((1, 2, 128)),
        np.array([2274676518, 2862988772, 2804089818, 653128763, 11830849, 830663616, 2470714619, 4238322964, 4161771926, 4148624087, 3458267307, 3641148066, 1809935785, 3672995135, 3995434553, 1073820373, 2266060283, 2958463889, 3798447276, 3709065953, 1422340759, 2793360777, 1491227388, 2094044371, 2946060032, 3895036933, 3445564113, 2478252300, 847525483, 899546730, 3195397122, 368596297, 3720186725, 1758739502, 3262113229, 2558258719, 1320929110, 1194071724, 3868360757, 4272814044, 4052473578, 4755859, 403422905, 4195280870, 2221365040, 3677103402, 1009974314, 772473139, 1350881062, 2960802316, 1326742345, 2933448597, 1680612004, 693642507, 2872836796, 628380483, 3270156436, 3836473971, 2254190701, 3118026481, 82818845, 3505405533, 272442567, 3365236501, 3005961669, 1997303674, 1831918492, 4240287946, 45637589, 2164400478, 2325941077, 3353820990, 757205563, 3356809976, 1866843582, 2324632591, 2462240782, 4093453372, 2020839731, 1300461681, 2075888227, 1073982998, 3296807829, 1945524015, 3130108780, 942606367, 1940486119, 2517967324, 2430622479, 869450907, 2964328395, 1431025775, 4043058187, 1332789948, 238813359, 2671940961, 2019540095, 1795028658, 454311551, 2391858629, 1379685879, 2367442820, 334023097, 3233859175, 1419693936, 1262103068, 2752023916, 3591977525, 1818574462, 1173842777, 259007818, 1542623800, 794256980, 64527816, 3929855433, 1269835814, 3672170777, 184568724, 3972790224, 2113758509, 2551173175, 3184935073, 2260048660, 1426560685, 412581465, 2133513124, 519560851, 2268166089], 'uint32').reshape((16, 8)),
        np.array([0.5, 1.0, 0.5, 0.5, 1.0, 0.5, 1.0, 1.0, 0.5, 0.5, 1.0, 0.5, 1.0, 1.0, 0.5, 1.0, 1.0, 1.0, 1.0, 0.5, 1.0, 1.0, 1.0, 0.5, 1.0, 0.5, 1.0, 0.5, 0.5, 0.5, 1.0, 0.5], 'float32').reshape((4, 8)),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('global write out of bounds|(?i:illegal|misaligned)', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
