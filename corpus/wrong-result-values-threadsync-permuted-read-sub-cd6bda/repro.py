# wrong-result in ThreadSync: wrong values, on rotated shared.dyn int4[2], shared.dyn int4[4], shared.dyn int8[2]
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
    import ml_dtypes
    import numpy as np
    import tvm
    from tvm import relax, s_tir, tirx
    from tvm.s_tir import dlight as dl
    from tvm.script import ir as I, relax as R, tirx as T

    CARD = "sm_" + tvm.cuda().compute_version.replace(".", "") if tvm.cuda().exist else None
    ARCH = ASKED or CARD or SEEN_ON
    print(f"Building for {ARCH}.", flush=True)

    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    @I.ir_module(s_tir=True)
    class mod:
        @T.prim_func(s_tir=True)
        def main(a0: T.Buffer((2,), "int4"), a1: T.Buffer((4,), "int4"), a2: T.Buffer((2,), "int8"), b0: T.Buffer((2,), "int4"), b1: T.Buffer((4,), "int4"), b2: T.Buffer((2,), "int8")):
            for t in T.thread_binding(4, "threadIdx.x"):
                s0 = T.alloc_buffer((2,), "int4", scope="shared.dyn")
                s1 = T.alloc_buffer((4,), "int4", scope="shared.dyn")
                s2 = T.alloc_buffer((2,), "int8", scope="shared.dyn")
                if t < 2:
                    s0[t] = a0[t]
                T.tvm_storage_sync("shared")
                if t < 2:
                    b0[t] = s0[((t + 1) % 2)]
                s1[t] = a1[t]
                T.tvm_storage_sync("shared")
                b1[t] = s1[t]
                if t < 2:
                    s2[t] = a2[t]
                T.tvm_storage_sync("shared")
                if t < 2:
                    b2[t] = s2[t]

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)

    if CARD is None:
        give_up("This bug shows at run time, and there is no CUDA device.")
    built, card = (int(re.search(r"\d+", name)[0]) for name in (ARCH, CARD))
    if built // 10 != card // 10 or built > card:
        give_up(f"It was built for {ARCH}, which this {CARD} card cannot run.")
    device = tvm.cuda()


    import ml_dtypes

    BITS = {"int1": 1, "int4": 4, "uint4": 4}


    def upload(array):
        if array.dtype.name not in BITS:
            return tvm.runtime.tensor(array, device)
        bits = array.astype("int8").reshape(-1, 1) >> np.arange(BITS[array.dtype.name]) & 1
        # Kernels move sub-byte data a 32-bit word at a time, so the last word must be whole.
        packed = np.packbits(np.pad(bits.ravel(), (0, -bits.size % 32)), bitorder="little")
        return tvm.runtime.tensor(packed, device)._create_view(array.shape, array.dtype.name)


    def allocate(shape, dtype):
        if dtype in BITS:
            return upload(np.zeros(shape, getattr(ml_dtypes, dtype)))
        return tvm.runtime.empty(shape, dtype, device)


    def download(tensor):
        dtype, size = str(tensor.dtype), int(np.prod(tensor.shape))
        if dtype not in BITS:
            return tensor.numpy()
        width = BITS[dtype]
        packed = tensor._create_view((-(-size * width // 8),), "uint8").numpy()
        bits = np.unpackbits(packed, count=size * width, bitorder="little").reshape(size, width)
        weights = 1 << np.arange(width)
        weights[-1] *= 1 if dtype == "uint4" else -1
        return (bits @ weights).astype("int8").reshape(tensor.shape)


    def run(arrays, results):
        outputs = [allocate(shape, dtype) for shape, dtype in results]
        executable["main"](*map(upload, arrays), *outputs)
        return [download(output) for output in outputs]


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
        np.array([1, 2], ml_dtypes.int4),
        np.full((4,), 1, ml_dtypes.int4),
        np.full((2,), 1, 'int8'),
    ]
    outputs = run(inputs, [((2,), 'int4'), ((4,), 'int4'), ((2,), 'int8')])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([2, 1], 'int8'), 0, 0),
        (np.full((4,), 1, 'int8'), 0, 0),
        (np.full((2,), 1, 'int8'), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
