# wrong-result in torch importer: wrong dtype, on F.conv2d(float64[1, 33, 1, 1], float64[3, 11, 1, 1], None, groups=3)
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
        def forward(self, x0, x1):
            y = F.conv2d(x0, x1, None, groups=3)
            return y


    examples = (torch.zeros((1, 33, 1, 1), dtype=torch.float64), torch.zeros((3, 11, 1, 1), dtype=torch.float64),)
    program = torch.export.export(Model(), examples).run_decompositions()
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


    def check(outputs, expected):
        assert len(outputs) == len(expected), f"mismatch: {len(outputs)} outputs, not {len(expected)}"
        for actual, (wanted, below, above) in zip(outputs, expected):
            assert actual.shape == wanted.shape, f"mismatch: shape {actual.shape}, not {wanted.shape}"
            assert actual.dtype == wanted.dtype, f"mismatch: dtype {actual.dtype}, not {wanted.dtype}"
            right = (actual == wanted) | np.isinf(below)
            if "float" in actual.dtype.name:
                got, exact = actual.astype("float64"), wanted.astype("float64")
                with np.errstate(invalid="ignore"):
                    right = right | ((exact - below <= got) & (got <= exact + above))
                right = right | (np.isnan(got) & np.isnan(exact))
            assert right.all(), f"mismatch: got {actual[~right][:5]}, not {wanted[~right][:5]}"


    inputs = [
        np.array([3.782570643871181, 0.7337106043040746, -3.3841749443897493, -3.437611721094026, 3.1159577539361125, -0.370190219030353, -0.15295085614941062, -2.5681883290936476, 2.6782436339798696, -2.398852840389738, -3.6919184093237334, -1.3746911852786514, -0.22567503011455514, 0.3462933814169604, -1.9301624610628627, 1.4753064783667904, 2.710575944288241, -2.2280862691721692, -0.6453361723121764, 1.5980018876157747, -0.6288778352353246, 1.8080166807084508, -3.9354339607459146, -3.4383623051488534, 0.3657671449595945, 0.20276281595637435, -3.3809342061377743, -2.4127565954253614, 0.8105923833245443, 2.221318925763012, 3.2288871259025616, 2.896037368561082, -2.938878812150156], 'float64').reshape((1, 33, 1, 1)),
        np.array([-0.4993889759412955, -1.675302696551093, -0.6308110739261212, -0.9569195492187088, -1.1005930106068762, 0.9655657521071337, 0.0014922006023248002, -0.2087261887174714, -0.4674913104620595, -1.5842847284012898, 0.5254316444660687, -1.0378614294448054, -1.4694786400428548, -1.4634158697323456, -0.039782856808810774, 1.5572485654151098, 1.5448924702204194, -1.3146310390459703, -0.7789535907337823, 1.5621033485817417, 1.2317309184496574, 1.8077887420574306, -1.6622615658303155, -1.70550075737994, 1.1756653684873961, 1.8050877529071347, 1.6693107837195145, 1.1585869417642907, 0.717557749183821, -1.0209147688130815, -1.1562676595221641, 0.7674993148261202, 1.4696138146219533], 'float64').reshape((3, 11, 1, 1)),
    ]
    outputs = run(inputs, [])

    results = Model()(*(torch.from_numpy(array.copy()) for array in inputs))
    wanted = [each.numpy() for each in torch.utils._pytree.tree_leaves(results)]

    # How far rounding can move each element.
    slacks = [np.array([1.0561184e-05, 3.0457e-05, 2.8926552e-05], 'float32').reshape((1, 3, 1, 1))]
    check(outputs, list(zip(wanted, slacks, slacks)))
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
