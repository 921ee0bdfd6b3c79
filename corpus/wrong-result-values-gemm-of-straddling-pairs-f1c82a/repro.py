# wrong-result: wrong values, on laid-out gemm(left=offset by 1)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# This bug shows on sm_80, sm_86, sm_89, sm_90, and not on sm_75.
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
SHOWS_ON = ['sm_80', 'sm_86', 'sm_89', 'sm_90']
NEEDS = 'This bug shows on sm_80, sm_86, sm_89, sm_90, and not on sm_75.'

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
    from tvm.script.tirx import tile as Tx
    from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, tx

    from tvm.tirx.layout import ComposeLayout, R, warpid, wid_in_wg


    @T.prim_func
    def main(x0: T.Buffer((1, 16, 8), 'float32'), x1: T.Buffer((1, 16, 16), 'float16'), x2: T.Buffer((1, 16, 8), 'float16')):
        T.device_entry()
        block = T.cta_id([1])
        T.warp_id([1])
        lane = T.lane_id([32])
        tid = T.thread_id([32])
        g, me = T.meta_var((tid // 32, tid % 32))
        t0 = T.alloc_buffer((16, 8), 'float32', scope='local', align=64, layout=TileLayout(S[(2, 8, 4, 2) : (2, 4 @ laneid, 1 @ laneid, 1,)]))
        r0 = t0.local()
        t1 = T.alloc_buffer((16, 16), 'float16', scope='local', align=64, layout=TileLayout(S[(2, 8, 2, 4, 2) : (4, 4 @ laneid, 2, 1 @ laneid, 1,)] + 1))
        r1 = t1.local()
        t2 = T.alloc_buffer((16, 8), 'float16', scope='local', align=64, layout=TileLayout(S[(2, 4, 2, 8) : (2, 1 @ laneid, 1, 4 @ laneid,)]))
        r2 = t2.local()
        for k in range(4):
            if True:
                r0[0 + (k // 1 % 2) * 1 + (k // 2 % 2) * 2] = x0[g, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (me // 4 % 8) * 8 + (k // 2 % 2) * 64) // 8 % 16, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (me // 4 % 8) * 8 + (k // 2 % 2) * 64) // 1 % 8]
        for k in range(8):
            if True:
                r1[1 + (k // 1 % 2) * 1 + (k // 2 % 2) * 2 + (k // 4 % 2) * 4] = x1[g, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (k // 2 % 2) * 8 + (me // 4 % 8) * 16 + (k // 4 % 2) * 128) // 16 % 16, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (k // 2 % 2) * 8 + (me // 4 % 8) * 16 + (k // 4 % 2) * 128) // 1 % 16]
        for k in range(4):
            if True:
                r2[0 + (k // 1 % 2) * 1 + (k // 2 % 2) * 2] = x2[g, (0 + (me // 4 % 8) * 1 + (k // 1 % 2) * 8 + (me // 1 % 4) * 16 + (k // 2 % 2) * 64) // 8 % 16, (0 + (me // 4 % 8) * 1 + (k // 1 % 2) * 8 + (me // 1 % 4) * 16 + (k // 2 % 2) * 64) // 1 % 8]
        T.cuda.cta_sync()
        Tx.warp.gemm(t0[0:16, 0:8], t1[0:16, 0:16], t2[0:16, 0:8], t0[0:16, 0:8], transpose_A=False, transpose_B=False, beta=0.0)
        T.cuda.cta_sync()
        for k in range(4):
            if True:
                x0[g, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (me // 4 % 8) * 8 + (k // 2 % 2) * 64) // 8 % 16, (0 + (k // 1 % 2) * 1 + (me // 1 % 4) * 2 + (me // 4 % 8) * 8 + (k // 2 % 2) * 64) // 1 % 8] = r0[0 + (k // 1 % 2) * 1 + (k // 2 % 2) * 2]


    mod = tvm.IRModule({"main": main})

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target, tir_pipeline="tirx")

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
        np.array([2.0, -1.0, 1.0, 0.0, 0.0, 0.0, 0.0, -1.0, -2.0, -1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0, -2.0, 1.0, 0.0, 1.0, -1.0, -1.0, 0.0, 0.0, 0.0, 2.0, -1.0, 0.0, 1.0, 1.0, -2.0, -1.0, 0.0, 1.0, 2.0, 1.0, 2.0, -1.0, 1.0, 0.0, 2.0, -2.0, 2.0, 0.0, -2.0, 2.0, 2.0, 0.0, -2.0, 2.0, 0.0, -2.0, -2.0, 0.0, 2.0, -2.0, -2.0, 1.0, 1.0, -1.0, -2.0, -2.0, 2.0, 2.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 2.0, -1.0, 1.0, -2.0, -1.0, 1.0, 0.0, -1.0, 1.0, -2.0, 0.0, -1.0, 2.0, -2.0, 1.0, 2.0, 2.0, -1.0, -2.0, 2.0, -2.0, -1.0, -2.0, 0.0, -2.0, -2.0, 2.0, 1.0, 0.0, 2.0, 0.0, 0.0, 0.0, -1.0, 1.0, 0.0, 2.0, 0.0, -1.0, 0.0, -1.0, 0.0, 0.0, 0.0, 1.0, -1.0, -2.0, 0.0, -2.0, -2.0, 1.0, -1.0, 0.0, -2.0, 2.0], 'float32').reshape((1, 16, 8)),
        np.array([0.0, -2.0, 2.0, -2.0, -1.0, -1.0, 0.0, 1.0, -2.0, 1.0, 0.0, 1.0, -2.0, 2.0, 1.0, 1.0, 2.0, 1.0, 2.0, 2.0, 2.0, -2.0, 0.0, 0.0, 1.0, 0.0, -1.0, 0.0, -1.0, 2.0, 0.0, -1.0, -1.0, 0.0, 1.0, 1.0, -1.0, -2.0, 1.0, 0.0, 1.0, 0.0, 2.0, -2.0, 2.0, -2.0, -1.0, -2.0, 2.0, 0.0, -1.0, -2.0, 0.0, -2.0, 2.0, 2.0, 2.0, 0.0, -2.0, 1.0, -2.0, 1.0, 0.0, 0.0, -1.0, 0.0, -2.0, 1.0, -2.0, 2.0, -2.0, 1.0, 1.0, -1.0, 1.0, 1.0, 2.0, -1.0, 2.0, 1.0, 2.0, -2.0, 0.0, -2.0, 2.0, 0.0, 0.0, 1.0, 1.0, 1.0, -1.0, 2.0, -2.0, -1.0, -2.0, 2.0, -1.0, 2.0, 2.0, -1.0, 0.0, -2.0, 2.0, 2.0, 0.0, -2.0, -1.0, -2.0, 2.0, -1.0, 1.0, -1.0, -2.0, 0.0, 1.0, -2.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, -2.0, 2.0, -1.0, 2.0, 1.0, 1.0, 1.0, 1.0, -2.0, -2.0, -2.0, 1.0, -2.0, -2.0, -2.0, 0.0, -1.0, -2.0, 0.0, -2.0, 2.0, 0.0, 2.0, 0.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -1.0, 1.0, 1.0, 0.0, 2.0, -1.0, -1.0, 0.0, -2.0, -2.0, 1.0, 0.0, -2.0, 1.0, 1.0, 0.0, 1.0, 0.0, 2.0, 2.0, 0.0, 2.0, 0.0, 1.0, -2.0, 1.0, 1.0, -1.0, -2.0, -2.0, 1.0, 0.0, -2.0, 0.0, -1.0, -2.0, 2.0, 2.0, 0.0, 2.0, 1.0, 2.0, 2.0, 0.0, 2.0, 2.0, 0.0, 0.0, 1.0, -1.0, 0.0, 2.0, -1.0, -2.0, -1.0, 0.0, -1.0, 0.0, 1.0, -1.0, 0.0, 0.0, -2.0, -1.0, -2.0, 0.0, -2.0, 1.0, 1.0, -2.0, -1.0, 1.0, -2.0, 1.0, -1.0, -1.0, 2.0, 2.0, 2.0, -1.0, 1.0, 0.0, 2.0, -2.0, -2.0, 0.0, 0.0, 1.0, -1.0, 1.0, -2.0, -1.0, 2.0, 2.0, 1.0, -2.0, 1.0, -2.0, -2.0, -1.0, 2.0, 2.0], 'float16').reshape((1, 16, 16)),
        np.array([1.0, 0.0, 0.0, -2.0, 0.0, 1.0, 0.0, 0.0, 0.0, 2.0, -1.0, 1.0, -1.0, -2.0, 2.0, -2.0, 0.0, -1.0, -2.0, -1.0, 2.0, 0.0, 0.0, -1.0, -1.0, 2.0, 0.0, 2.0, 2.0, -2.0, 2.0, -2.0, -2.0, -2.0, 1.0, -1.0, 2.0, -1.0, -2.0, -1.0, 0.0, -2.0, -2.0, 2.0, -2.0, 0.0, 1.0, 0.0, 2.0, -1.0, 0.0, -1.0, -1.0, 1.0, 0.0, 1.0, -2.0, -1.0, -1.0, 0.0, 1.0, 2.0, 2.0, -1.0, 1.0, 0.0, 2.0, -2.0, -2.0, -2.0, 2.0, 0.0, -2.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0, -2.0, 1.0, -1.0, 1.0, 0.0, 1.0, -1.0, -2.0, 2.0, 2.0, 0.0, -2.0, 2.0, -2.0, -2.0, 0.0, 1.0, 0.0, 0.0, -2.0, 2.0, -1.0, 1.0, -1.0, 2.0, -2.0, -2.0, 0.0, 1.0, 2.0, 1.0, 1.0, 1.0, 1.0, -1.0, 0.0, -2.0, 0.0, 1.0, -2.0, 2.0, -1.0, 1.0, 2.0, 1.0, -2.0, 0.0, -2.0, -2.0], 'float16').reshape((1, 16, 8)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([-4.0, -11.0, -2.0, -5.0, 11.0, 14.0, -9.0, 3.0, -7.0, 0.0, 2.0, -10.0, 19.0, -6.0, 9.0, -10.0, 6.0, 7.0, 1.0, -5.0, 7.0, -2.0, 2.0, 5.0, 4.0, -3.0, 8.0, -18.0, -6.0, 7.0, 9.0, -1.0, 5.0, 5.0, -4.0, 13.0, -18.0, -3.0, 1.0, 9.0, -2.0, -6.0, 8.0, -8.0, -6.0, 0.0, -5.0, -10.0, 3.0, 1.0, -7.0, -12.0, 1.0, 10.0, 3.0, 3.0, -1.0, -5.0, 3.0, -6.0, -3.0, 6.0, -13.0, 6.0, 9.0, 10.0, 7.0, -7.0, -6.0, 4.0, -6.0, -3.0, 12.0, 10.0, -9.0, -1.0, -8.0, 2.0, -7.0, 13.0, -11.0, -6.0, 7.0, 7.0, -6.0, 3.0, -8.0, 6.0, 0.0, 16.0, 14.0, -4.0, -10.0, -12.0, -6.0, -11.0, -10.0, -7.0, -5.0, 1.0, 19.0, -2.0, 14.0, -6.0, -4.0, -2.0, -1.0, -4.0, 10.0, 4.0, 2.0, 1.0, 7.0, 11.0, 3.0, 5.0, -14.0, -5.0, 11.0, 1.0, 7.0, 8.0, 14.0, -13.0, -8.0, 4.0, 4.0, -2.0], 'float32').reshape((1, 16, 8)), 0, 0),
        (np.array([0.0, -2.0, 2.0, -2.0, -1.0, -1.0, 0.0, 1.0, -2.0, 1.0, 0.0, 1.0, -2.0, 2.0, 1.0, 1.0, 2.0, 1.0, 2.0, 2.0, 2.0, -2.0, 0.0, 0.0, 1.0, 0.0, -1.0, 0.0, -1.0, 2.0, 0.0, -1.0, -1.0, 0.0, 1.0, 1.0, -1.0, -2.0, 1.0, 0.0, 1.0, 0.0, 2.0, -2.0, 2.0, -2.0, -1.0, -2.0, 2.0, 0.0, -1.0, -2.0, 0.0, -2.0, 2.0, 2.0, 2.0, 0.0, -2.0, 1.0, -2.0, 1.0, 0.0, 0.0, -1.0, 0.0, -2.0, 1.0, -2.0, 2.0, -2.0, 1.0, 1.0, -1.0, 1.0, 1.0, 2.0, -1.0, 2.0, 1.0, 2.0, -2.0, 0.0, -2.0, 2.0, 0.0, 0.0, 1.0, 1.0, 1.0, -1.0, 2.0, -2.0, -1.0, -2.0, 2.0, -1.0, 2.0, 2.0, -1.0, 0.0, -2.0, 2.0, 2.0, 0.0, -2.0, -1.0, -2.0, 2.0, -1.0, 1.0, -1.0, -2.0, 0.0, 1.0, -2.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, -2.0, 2.0, -1.0, 2.0, 1.0, 1.0, 1.0, 1.0, -2.0, -2.0, -2.0, 1.0, -2.0, -2.0, -2.0, 0.0, -1.0, -2.0, 0.0, -2.0, 2.0, 0.0, 2.0, 0.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -1.0, 1.0, 1.0, 0.0, 2.0, -1.0, -1.0, 0.0, -2.0, -2.0, 1.0, 0.0, -2.0, 1.0, 1.0, 0.0, 1.0, 0.0, 2.0, 2.0, 0.0, 2.0, 0.0, 1.0, -2.0, 1.0, 1.0, -1.0, -2.0, -2.0, 1.0, 0.0, -2.0, 0.0, -1.0, -2.0, 2.0, 2.0, 0.0, 2.0, 1.0, 2.0, 2.0, 0.0, 2.0, 2.0, 0.0, 0.0, 1.0, -1.0, 0.0, 2.0, -1.0, -2.0, -1.0, 0.0, -1.0, 0.0, 1.0, -1.0, 0.0, 0.0, -2.0, -1.0, -2.0, 0.0, -2.0, 1.0, 1.0, -2.0, -1.0, 1.0, -2.0, 1.0, -1.0, -1.0, 2.0, 2.0, 2.0, -1.0, 1.0, 0.0, 2.0, -2.0, -2.0, 0.0, 0.0, 1.0, -1.0, 1.0, -2.0, -1.0, 2.0, 2.0, 1.0, -2.0, 1.0, -2.0, -2.0, -1.0, 2.0, 2.0], 'float16').reshape((1, 16, 16)), 0, 0),
        (np.array([1.0, 0.0, 0.0, -2.0, 0.0, 1.0, 0.0, 0.0, 0.0, 2.0, -1.0, 1.0, -1.0, -2.0, 2.0, -2.0, 0.0, -1.0, -2.0, -1.0, 2.0, 0.0, 0.0, -1.0, -1.0, 2.0, 0.0, 2.0, 2.0, -2.0, 2.0, -2.0, -2.0, -2.0, 1.0, -1.0, 2.0, -1.0, -2.0, -1.0, 0.0, -2.0, -2.0, 2.0, -2.0, 0.0, 1.0, 0.0, 2.0, -1.0, 0.0, -1.0, -1.0, 1.0, 0.0, 1.0, -2.0, -1.0, -1.0, 0.0, 1.0, 2.0, 2.0, -1.0, 1.0, 0.0, 2.0, -2.0, -2.0, -2.0, 2.0, 0.0, -2.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0, -2.0, 1.0, -1.0, 1.0, 0.0, 1.0, -1.0, -2.0, 2.0, 2.0, 0.0, -2.0, 2.0, -2.0, -2.0, 0.0, 1.0, 0.0, 0.0, -2.0, 2.0, -1.0, 1.0, -1.0, 2.0, -2.0, -2.0, 0.0, 1.0, 2.0, 1.0, 1.0, 1.0, 1.0, -1.0, 0.0, -2.0, 0.0, 1.0, -2.0, 2.0, -1.0, 1.0, 2.0, 1.0, -2.0, 0.0, -2.0, -2.0], 'float16').reshape((1, 16, 8)), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way." + " " + NEEDS)
if ARCH not in SHOWS_ON:
    give_up(f"It passes on {ARCH}, which says nothing. {NEEDS}")
print("pass")
leave(PASS)
