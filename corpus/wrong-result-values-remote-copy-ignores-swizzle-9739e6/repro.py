# wrong-result: wrong values, on remote copy(rows=8, result=swizzled by 1)
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
# This bug shows on sm_90a, and not on sm_75, sm_80, sm_86, sm_89, sm_90.
import argparse
import os
import pathlib
import re
import signal
import sys
import traceback

PASS, THIS_BUG, CANNOT_TELL = 0, 1, 125
HERE = pathlib.Path(__file__).parent
SEEN_ON = 'sm_90a'
SHOWS_ON = ['sm_90a']
NEEDS = 'This bug shows on sm_90a, and not on sm_75, sm_80, sm_86, sm_89, sm_90.'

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
    if CARD == SEEN_ON[:-1]:
        CARD = SEEN_ON
    ARCH = ASKED or CARD or SEEN_ON
    print(f"Building for {ARCH}.", flush=True)

    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    from tvm.script.tirx import tile as Tx
    from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, tx

    from tvm.tirx.layout import ComposeLayout, R, warpid, wid_in_wg


    @T.prim_func
    def main(x0: T.Buffer((1, 8, 8), 'float32'), x1: T.Buffer((1, 8, 8), 'float32')):
        T.device_entry()
        block = T.cta_id([2])
        T.warp_id([1])
        lane = T.lane_id([32])
        tid = T.thread_id([32])
        g, me = T.meta_var((tid // 32, tid % 32))
        t0 = T.alloc_buffer((8, 8), 'float32', scope='shared', align=1024, layout=ComposeLayout(2, 1, 3, TileLayout(S[(2, 4, 2, 4) : (32, 8, 4, 1,)])))
        t1 = T.alloc_buffer((8, 8), 'float32', scope='shared', align=1024, layout=TileLayout(S[(2, 4, 2, 4) : (32, 8, 4, 1,)]))
        for k in range(2):
            if (k * 32 + me) < 64:
                t0[(k * 32 + me) // 8 % 8, (k * 32 + me) // 1 % 8] = x0[g, (k * 32 + me) // 8 % 8, (k * 32 + me) // 1 % 8]
        for k in range(2):
            if (k * 32 + me) < 64:
                t1[(k * 32 + me) // 8 % 8, (k * 32 + me) // 1 % 8] = x1[g, (k * 32 + me) // 8 % 8, (k * 32 + me) // 1 % 8]
        T.cuda.cta_sync()
        rank = T.cta_id_in_cluster([2])
        full = T.alloc_buffer((1,), "uint64", scope="shared")
        if tid == 0:
            T.ptx.mbarrier.init.shared.b64(full.ptr_to([0]), T.uint32(1))
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cluster_sync()
        if tid == 0:
            Tx.copy_async(t0[0:8, 0:8], t1[0:8, 0:8], dispatch="dsmem", remote_cta_id=1 - rank, mbar=full.ptr_to([0]))
            T.ptx.mbarrier.arrive.expect_tx.shared.b64(full.ptr_to([0]), T.uint32(256))
        T.cuda.mbarrier_wait(full.ptr_to([0]), 0)
        T.cuda.cluster_sync()
        T.cuda.cta_sync()
        for k in range(2):
            if (k * 32 + me) < 64:
                x0[g, (k * 32 + me) // 8 % 8, (k * 32 + me) // 1 % 8] = t0[(k * 32 + me) // 8 % 8, (k * 32 + me) // 1 % 8]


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
        np.array([97.0, 27.0, 78.0, 55.0, 53.0, 44.0, 51.0, 24.0, 1.0, 32.0, 63.0, 59.0, 65.0, 47.0, 41.0, 75.0, 13.0, 69.0, 50.0, 78.0, 33.0, 30.0, 52.0, 42.0, 46.0, 94.0, 31.0, 44.0, 64.0, 76.0, 11.0, 24.0, 45.0, 65.0, 96.0, 73.0, 81.0, 22.0, 80.0, 47.0, 92.0, 3.0, 86.0, 51.0, 4.0, 83.0, 96.0, 50.0, 7.0, 92.0, 59.0, 8.0, 1.0, 56.0, 99.0, 8.0, 6.0, 73.0, 76.0, 34.0, 11.0, 1.0, 84.0, 89.0], 'float32').reshape((1, 8, 8)),
        np.array([46.0, 5.0, 100.0, 5.0, 21.0, 23.0, 43.0, 72.0, 18.0, 76.0, 55.0, 78.0, 7.0, 81.0, 80.0, 68.0, 89.0, 62.0, 91.0, 89.0, 95.0, 8.0, 53.0, 50.0, 65.0, 58.0, 32.0, 44.0, 36.0, 83.0, 56.0, 37.0, 21.0, 44.0, 70.0, 75.0, 37.0, 7.0, 65.0, 48.0, 66.0, 48.0, 94.0, 18.0, 97.0, 19.0, 29.0, 12.0, 86.0, 46.0, 32.0, 18.0, 51.0, 16.0, 89.0, 97.0, 86.0, 53.0, 3.0, 65.0, 2.0, 73.0, 59.0, 48.0], 'float32').reshape((1, 8, 8)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([46.0, 5.0, 100.0, 5.0, 21.0, 23.0, 43.0, 72.0, 18.0, 76.0, 55.0, 78.0, 7.0, 81.0, 80.0, 68.0, 89.0, 62.0, 91.0, 89.0, 95.0, 8.0, 53.0, 50.0, 65.0, 58.0, 32.0, 44.0, 36.0, 83.0, 56.0, 37.0, 21.0, 44.0, 70.0, 75.0, 37.0, 7.0, 65.0, 48.0, 66.0, 48.0, 94.0, 18.0, 97.0, 19.0, 29.0, 12.0, 86.0, 46.0, 32.0, 18.0, 51.0, 16.0, 89.0, 97.0, 86.0, 53.0, 3.0, 65.0, 2.0, 73.0, 59.0, 48.0], 'float32').reshape((1, 8, 8)), 0, 0),
        (np.array([46.0, 5.0, 100.0, 5.0, 21.0, 23.0, 43.0, 72.0, 18.0, 76.0, 55.0, 78.0, 7.0, 81.0, 80.0, 68.0, 89.0, 62.0, 91.0, 89.0, 95.0, 8.0, 53.0, 50.0, 65.0, 58.0, 32.0, 44.0, 36.0, 83.0, 56.0, 37.0, 21.0, 44.0, 70.0, 75.0, 37.0, 7.0, 65.0, 48.0, 66.0, 48.0, 94.0, 18.0, 97.0, 19.0, 29.0, 12.0, 86.0, 46.0, 32.0, 18.0, 51.0, 16.0, 89.0, 97.0, 86.0, 53.0, 3.0, 65.0, 2.0, 73.0, 59.0, 48.0], 'float32').reshape((1, 8, 8)), 0, 0),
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
