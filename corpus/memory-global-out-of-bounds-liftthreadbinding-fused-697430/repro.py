# memory in LiftThreadBinding: global write out of bounds, on quantised GEMV(layout=KN, fused=True, symbolic=True)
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
        np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, -1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0], 'float32').reshape((1, 1, 128)),
        np.array([2175152634, 2582643225, 3310984850, 1087510266, 208664809, 2061142551, 2532702327, 3821027653, 831553948, 2596207117, 1809200260, 2569163493, 1972806596, 382422489, 1715904899, 1150954719, 1686202635, 3966921794, 1010678591, 3531663998, 1866767512, 3575892202, 4144781246, 554799192, 1166500013, 147126422, 1078856711, 134493960, 75146652, 4201333941, 3729673993, 3125390755, 3982952759, 2234369993, 2483786048, 4140451959, 1039979278, 494766448, 4212990078, 2731814995, 2547561681, 3992917860, 436407872, 4091029105, 2638651977, 2636704475, 693696290, 33799963, 2152285564, 288605327, 3123479661, 3604594990, 249977514, 4252792826, 1701845294, 3325586482, 1502851913, 777396438, 1617495431, 1744314659, 2384077224, 2008272397, 2751237838, 2891738684, 2858957897, 3599484266, 4191167663, 78516960, 3128804016, 36254217, 2252036099, 1197458577, 926419073, 1435212832, 2524251360, 1640101683, 3019574567, 1677237618, 1329873880, 3821605852, 448949463, 1371559898, 2654866602, 1293322437, 3644615855, 1760492492, 951678898, 1444820314, 1439595275, 922837045, 1845378845, 2303556968, 1695484574, 474944573, 787381446, 3820305267, 2564002378, 3549475380, 1105840099, 2928202022, 7477125, 2315188774, 2837737574, 3882292219, 2353200216, 2249922412, 2910273340, 368101561, 2288480415, 2548897129, 2728675787, 3682783718, 3343844703, 3649744595, 3707726413, 2560904593, 575560946, 3884398992, 814260284, 1445813254, 1619664243, 4291246147, 411236656, 1287006988, 1750385912, 2069622154, 2141705434, 352460389], 'uint32').reshape((16, 8)),
        np.array([0.5, 0.5, 1.0, 1.0, 1.0, 0.5, 0.5, 0.5, 1.0, 1.0, 0.5, 1.0, 1.0, 1.0, 1.0, 0.5, 1.0, 1.0, 1.0, 0.5, 1.0, 1.0, 0.5, 0.5, 1.0, 0.5, 0.5, 0.5, 1.0, 1.0, 0.5, 0.5], 'float32').reshape((4, 8)),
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
