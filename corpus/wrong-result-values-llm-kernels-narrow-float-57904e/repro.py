# wrong-result in LLM kernels: wrong values, on merge states(heads=71)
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

    stored = np.load(HERE / 'arrays.npz')
    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.relax.frontend.nn.llm import _decode_kernels

    kernel = _decode_kernels._merge_state_inplace(71, 64, 'float16', target)
    mod = tvm.IRModule({"main": kernel.with_attr("global_symbol", "main")})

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


    def run(arrays, results):
        arguments = [*map(upload, arrays)]
        executable["main"](*arguments)
        return [download(each) for each in arguments if isinstance(each, tvm.runtime.Tensor)]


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
        stored['array0'].view('float16'),
        np.array([2.0, 2.0, -1.0, 0.0, 1.0, 0.0, 0.0, 2.0, 0.0, -2.0, 0.0, 0.0, -1.0, 0.0, 2.0, 2.0, 1.0, 0.0, -2.0, 1.0, 0.0, -1.0, -1.0, -2.0, 1.0, 1.0, 2.0, 0.0, 0.0, 2.0, -1.0, 1.0, 0.0, 2.0, -2.0, 2.0, 2.0, -1.0, -1.0, 1.0, 2.0, 2.0, 2.0, 2.0, -1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, -2.0, 2.0, 0.0, 1.0, 0.0, -1.0, -2.0, -2.0, 0.0, 1.0, -1.0, -2.0, 0.0, -2.0, 1.0, -1.0, 2.0, -2.0, 2.0, -2.0], 'float32').reshape((1, 71)),
        stored['array1'].view('float16'),
        np.array([-2.0, 2.0, 0.0, -2.0, -2.0, -1.0, 1.0, -2.0, -2.0, -1.0, 1.0, -2.0, 0.0, 1.0, -1.0, 0.0, 2.0, 1.0, -2.0, 1.0, 0.0, 0.0, 2.0, -1.0, 2.0, 2.0, 0.0, -2.0, -2.0, 1.0, 2.0, -1.0, -2.0, -2.0, 0.0, 1.0, 2.0, 1.0, 2.0, -1.0, -2.0, -2.0, -1.0, 0.0, -2.0, 2.0, -1.0, 2.0, 2.0, -1.0, 1.0, -1.0, -2.0, 1.0, 1.0, 0.0, 0.0, -2.0, 0.0, 2.0, 2.0, 2.0, 1.0, 0.0, 1.0, 0.0, 1.0, 2.0, -1.0, -2.0, 1.0], 'float32').reshape((1, 71)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (stored['array2'].view('float16'), stored['array3'].view('float32'), stored['array4'].view('float32')),
        (np.array([2.087463, 3.0, 0.5849625, 0.32192808, 1.169925, 0.5849625, 1.5849625, 2.087463, 0.32192808, -0.4150375, 1.5849625, 0.32192808, 0.5849625, 1.5849625, 2.169925, 2.321928, 2.5849626, 1.5849625, -1.0, 2.0, 1.0, 0.5849625, 2.169925, -0.4150375, 2.5849626, 2.5849626, 2.321928, 0.32192808, 0.32192808, 2.5849626, 2.169925, 1.3219281, 0.32192808, 2.087463, 0.32192808, 2.5849626, 3.0, 1.3219281, 2.169925, 1.3219281, 2.087463, 2.087463, 2.169925, 2.321928, -0.4150375, 2.321928, 1.3219281, 2.321928, 2.5849626, 1.3219281, 1.5849625, -0.4150375, 2.087463, 1.5849625, 2.0, 1.0, 0.5849625, -1.0, 0.32192808, 2.321928, 2.5849626, 2.169925, 1.169925, 1.0, 1.169925, 1.5849625, 1.3219281, 3.0, -0.4150375, 2.087463, 1.169925], 'float32').reshape((1, 71)), np.array([0.04774926, 0.066, 0.01769925, 0.012438562, 0.029398499, 0.01769925, 0.03769925, 0.04774926, 0.012438562, 0.014300751, 0.03769925, 0.012438562, 0.01769925, 0.03769925, 0.0493985, 0.05243856, 0.057699252, 0.03769925, 0.026, 0.046, 0.026, 0.01769925, 0.0493985, 0.014300751, 0.057699252, 0.057699252, 0.05243856, 0.012438562, 0.012438562, 0.057699252, 0.0493985, 0.03243856, 0.012438562, 0.04774926, 0.012438562, 0.057699252, 0.066, 0.03243856, 0.0493985, 0.03243856, 0.04774926, 0.04774926, 0.0493985, 0.05243856, 0.014300751, 0.05243856, 0.03243856, 0.05243856, 0.057699252, 0.03243856, 0.03769925, 0.014300751, 0.04774926, 0.03769925, 0.046, 0.026, 0.01769925, 0.026, 0.012438562, 0.05243856, 0.057699252, 0.0493985, 0.029398499, 0.026, 0.029398499, 0.03769925, 0.03243856, 0.066, 0.014300751, 0.04774926, 0.029398499], 'float32').reshape((1, 71)), np.array([0.04774926, 0.066, 0.01769925, 0.012438562, 0.029398499, 0.01769925, 0.03769925, 0.04774926, 0.012438562, 0.014300751, 0.03769925, 0.012438562, 0.01769925, 0.03769925, 0.0493985, 0.05243856, 0.057699252, 0.03769925, 0.026, 0.046, 0.026, 0.01769925, 0.0493985, 0.014300751, 0.057699252, 0.057699252, 0.05243856, 0.012438562, 0.012438562, 0.057699252, 0.0493985, 0.03243856, 0.012438562, 0.04774926, 0.012438562, 0.057699252, 0.066, 0.03243856, 0.0493985, 0.03243856, 0.04774926, 0.04774926, 0.0493985, 0.05243856, 0.014300751, 0.05243856, 0.03243856, 0.05243856, 0.057699252, 0.03243856, 0.03769925, 0.014300751, 0.04774926, 0.03769925, 0.046, 0.026, 0.01769925, 0.026, 0.012438562, 0.05243856, 0.057699252, 0.0493985, 0.029398499, 0.026, 0.029398499, 0.03769925, 0.03243856, 0.066, 0.014300751, 0.04774926, 0.029398499], 'float32').reshape((1, 71))),
        (stored['array5'].view('float16'), stored['array6'].view('float32'), stored['array7'].view('float32')),
        (np.array([-2.0, 2.0, 0.0, -2.0, -2.0, -1.0, 1.0, -2.0, -2.0, -1.0, 1.0, -2.0, 0.0, 1.0, -1.0, 0.0, 2.0, 1.0, -2.0, 1.0, 0.0, 0.0, 2.0, -1.0, 2.0, 2.0, 0.0, -2.0, -2.0, 1.0, 2.0, -1.0, -2.0, -2.0, 0.0, 1.0, 2.0, 1.0, 2.0, -1.0, -2.0, -2.0, -1.0, 0.0, -2.0, 2.0, -1.0, 2.0, 2.0, -1.0, 1.0, -1.0, -2.0, 1.0, 1.0, 0.0, 0.0, -2.0, 0.0, 2.0, 2.0, 2.0, 1.0, 0.0, 1.0, 0.0, 1.0, 2.0, -1.0, -2.0, 1.0], 'float32').reshape((1, 71)), np.array([0.044, 0.044, 0.004, 0.044, 0.044, 0.024, 0.024, 0.044, 0.044, 0.024, 0.024, 0.044, 0.004, 0.024, 0.024, 0.004, 0.044, 0.024, 0.044, 0.024, 0.004, 0.004, 0.044, 0.024, 0.044, 0.044, 0.004, 0.044, 0.044, 0.024, 0.044, 0.024, 0.044, 0.044, 0.004, 0.024, 0.044, 0.024, 0.044, 0.024, 0.044, 0.044, 0.024, 0.004, 0.044, 0.044, 0.024, 0.044, 0.044, 0.024, 0.024, 0.024, 0.044, 0.024, 0.024, 0.004, 0.004, 0.044, 0.004, 0.044, 0.044, 0.044, 0.024, 0.004, 0.024, 0.004, 0.024, 0.044, 0.024, 0.044, 0.024], 'float32').reshape((1, 71)), np.array([0.044, 0.044, 0.004, 0.044, 0.044, 0.024, 0.024, 0.044, 0.044, 0.024, 0.024, 0.044, 0.004, 0.024, 0.024, 0.004, 0.044, 0.024, 0.044, 0.024, 0.004, 0.004, 0.044, 0.024, 0.044, 0.044, 0.004, 0.044, 0.044, 0.024, 0.044, 0.024, 0.044, 0.044, 0.004, 0.024, 0.044, 0.024, 0.044, 0.024, 0.044, 0.044, 0.024, 0.004, 0.044, 0.044, 0.024, 0.044, 0.044, 0.024, 0.024, 0.024, 0.044, 0.024, 0.024, 0.004, 0.004, 0.044, 0.004, 0.044, 0.044, 0.044, 0.024, 0.004, 0.024, 0.004, 0.024, 0.044, 0.024, 0.044, 0.024], 'float32').reshape((1, 71))),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
