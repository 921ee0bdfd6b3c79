# wrong-result in LegalizeOps: wrong values, on rms_norm(float64[1, 1, 1], float64[1, 1, 1])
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

    exec((HERE / 'fix_rms_norm_over_every_axis.py').read_text(), {'__name__': 'patch'})
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    x0 = relax.Var('x0', R.Tensor([1, 1, 1], 'float64'))
    x1 = relax.Var('x1', R.Tensor([1, 1, 1], 'float64'))
    bb = relax.BlockBuilder()
    with bb.function('main', [x0, x1]):
        with bb.dataflow():
            v0 = bb.emit(R.nn.rms_norm(x0, x1, axes=[0, 1, -1], epsilon=1.0))
            result = bb.emit_output(v0)
        bb.emit_func_output(result)
    mod = bb.get()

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
        return [array for item in result if item is not None for array in flatten(item)]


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
        np.full((1, 1, 1), 1.0, 'float64'),
        np.full((1, 1, 1), -1.7976931348623157e+308, 'float64'),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.full((1, 1, 1), -1.271161006153646e+308, 'float64'), np.full((1, 1, 1), 7.273642926852081e+302, 'float64'), np.full((1, 1, 1), 7.273642926852081e+302, 'float64')),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
