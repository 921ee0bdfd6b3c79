# wrong-result in schedule: wrong values, on a kernel with pad_einsum, rfactor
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
    @I.ir_module
    class Module:
        @T.prim_func(s_tir=True)
        def main(X: T.Buffer((T.int64(9), T.int64(3))), W: T.Buffer((T.int64(16), T.int64(16))), Y: T.Buffer((T.int64(7), T.int64(1)))):
            for thread in T.thread_binding(1, thread="threadIdx.x"):
                with T.sblock("all"):
                    t0 = T.sblock_alloc_buffer((T.int64(9), T.int64(3)), scope="local")
                    t1 = T.sblock_alloc_buffer((T.int64(7), T.int64(3)), scope="local")
                    for i, j, k in T.grid(T.int64(9), T.int64(3), T.int64(3)):
                        with T.sblock("s0"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                            with T.init():
                                t0[vi, vj] = T.float32(0)
                            t0[vi, vj] = t0[vi, vj] + X[vi, vk] * W[vk, vj]
                    for i, j, k in T.grid(T.int64(7), T.int64(3), T.int64(3)):
                        with T.sblock("s1"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                            with T.init():
                                t1[vi, vj] = T.min_value("float32")
                            t1[vi, vj] = T.max(t1[vi, vj], t0[vi + vk, vj])
                    for i, j, k in T.grid(T.int64(7), T.int64(1), T.int64(2)):
                        with T.sblock("s2"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                            with T.init():
                                Y[vi, vj] = W[vi, vj]
                            Y[vi, vj] = Y[vi, vj] + t1[vi, vj * 2 + vk]


    sch = s_tir.Schedule(Module, seed=1)


    def block(name):
        return sch.get_sblock(name)


    def loop(name, n):
        loops = sch.get_loops(block(name))
        return loops[n % len(loops)]


    def parameters(func):
        if hasattr(func, "buffer_map"):  # Before TVM 0.27.
            return [f"{each.shape} {each.dtype}" for each in func.buffer_map.values()]
        return [str(each.ty) for each in func.params]


    def accessed(region):
        return region.source if hasattr(region, "source") else region.buffer  # Before TVM 0.27.


    def localise(parent):
        """A kernel cannot allocate global memory, as some primitives do."""
        for stage in sch.get_child_blocks(parent):
            localise(stage)
            for n, region in enumerate(sch.get(stage).writes):
                if accessed(region).scope() == "global" and accessed(region).name != "Y":
                    sch.set_scope(stage, n, "local")


    def attempt(step):
        """A step that TVM refuses, or that would change how the kernel is called, is passed over."""
        global sch
        before = sch.copy()
        try:
            step()
            localise(block("all"))
            assert parameters(sch.mod["main"]) == parameters(Module["main"])
        except AttributeError:
            raise  # This TVM lacks a name, which is no refusal.
        except Exception:
            sch = before


    attempt(lambda: sch.rfactor(loop("s1", -1), 1))
    attempt(lambda: sch.pad_einsum(block("s1"), [4, 2, 2]))
    mod = sch.mod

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
        np.array([0.0, -2.0, 3.0, 1.0, 4.0, -4.0, 4.0, 3.0, 4.0, -4.0, 0.0, -2.0, -4.0, -1.0, -3.0, -2.0, 3.0, 0.0, 0.0, -3.0, -1.0, -4.0, 4.0, -3.0, 0.0, -2.0, 2.0], 'float32').reshape((9, 3)),
        np.array([3.0, 0.0, -3.0, 3.0, -2.0, -4.0, 2.0, -3.0, -1.0, -2.0, 0.0, -1.0, -2.0, -4.0, 0.0, -4.0, 0.0, 0.0, 0.0, -4.0, 2.0, -1.0, 0.0, 0.0, -2.0, -2.0, 0.0, -2.0, 4.0, -3.0, 1.0, 1.0, 0.0, 0.0, 2.0, -3.0, 3.0, 2.0, 1.0, 3.0, -1.0, -3.0, -4.0, 2.0, 4.0, 2.0, 3.0, -3.0, -2.0, -4.0, 1.0, 1.0, -1.0, 0.0, 1.0, 4.0, -3.0, 2.0, -4.0, 1.0, 4.0, 1.0, 0.0, -3.0, 4.0, -2.0, 1.0, 4.0, -2.0, 0.0, -2.0, -1.0, 4.0, 0.0, -4.0, -1.0, -3.0, -4.0, -2.0, 0.0, 2.0, -4.0, 1.0, 2.0, -2.0, 0.0, -4.0, 0.0, -2.0, -4.0, 0.0, 1.0, -1.0, -1.0, 4.0, 2.0, 0.0, 0.0, -3.0, 1.0, 1.0, -3.0, 2.0, 4.0, -2.0, 3.0, -1.0, 3.0, 1.0, -1.0, 4.0, 0.0, -3.0, 2.0, -4.0, 4.0, 4.0, -3.0, 3.0, 3.0, 3.0, 1.0, 3.0, 2.0, 0.0, 1.0, 3.0, 2.0, 2.0, -2.0, -4.0, -3.0, -1.0, 0.0, -2.0, 2.0, -1.0, -4.0, -4.0, 4.0, 4.0, 1.0, -4.0, 4.0, 2.0, -4.0, -3.0, -4.0, 3.0, 3.0, 0.0, -2.0, 1.0, 0.0, 3.0, 0.0, -4.0, 2.0, 3.0, 0.0, 4.0, -3.0, 3.0, 3.0, -2.0, 2.0, 0.0, 4.0, 3.0, 0.0, 0.0, -1.0, -4.0, 0.0, 1.0, 3.0, 4.0, -1.0, 4.0, -1.0, -1.0, 0.0, -2.0, 2.0, 2.0, -4.0, 4.0, 3.0, -3.0, 2.0, -4.0, -1.0, 3.0, -3.0, 2.0, 2.0, 2.0, -2.0, -4.0, 1.0, 0.0, -2.0, 1.0, 0.0, 4.0, -1.0, -1.0, -4.0, 4.0, 3.0, 1.0, -1.0, -2.0, 3.0, -2.0, 4.0, 2.0, 1.0, 3.0, 4.0, 2.0, 2.0, 4.0, 4.0, -4.0, 3.0, 1.0, 3.0, 1.0, -2.0, 0.0, 0.0, -1.0, -2.0, -3.0, 0.0, -3.0, 1.0, 0.0, 3.0, -4.0, -2.0, 0.0, -1.0, 3.0, 1.0, 2.0, 2.0, -2.0, -3.0, 4.0, -2.0, 1.0, -2.0, -4.0, -1.0], 'float32').reshape((16, 16)),
        np.array([3.0, 0.0, 2.0, -3.0, -3.0, 1.0, 0.0], 'float32').reshape((7, 1)),
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([0.0, -2.0, 3.0, 1.0, 4.0, -4.0, 4.0, 3.0, 4.0, -4.0, 0.0, -2.0, -4.0, -1.0, -3.0, -2.0, 3.0, 0.0, 0.0, -3.0, -1.0, -4.0, 4.0, -3.0, 0.0, -2.0, 2.0], 'float32').reshape((9, 3)), 0, 0),
        (np.array([3.0, 0.0, -3.0, 3.0, -2.0, -4.0, 2.0, -3.0, -1.0, -2.0, 0.0, -1.0, -2.0, -4.0, 0.0, -4.0, 0.0, 0.0, 0.0, -4.0, 2.0, -1.0, 0.0, 0.0, -2.0, -2.0, 0.0, -2.0, 4.0, -3.0, 1.0, 1.0, 0.0, 0.0, 2.0, -3.0, 3.0, 2.0, 1.0, 3.0, -1.0, -3.0, -4.0, 2.0, 4.0, 2.0, 3.0, -3.0, -2.0, -4.0, 1.0, 1.0, -1.0, 0.0, 1.0, 4.0, -3.0, 2.0, -4.0, 1.0, 4.0, 1.0, 0.0, -3.0, 4.0, -2.0, 1.0, 4.0, -2.0, 0.0, -2.0, -1.0, 4.0, 0.0, -4.0, -1.0, -3.0, -4.0, -2.0, 0.0, 2.0, -4.0, 1.0, 2.0, -2.0, 0.0, -4.0, 0.0, -2.0, -4.0, 0.0, 1.0, -1.0, -1.0, 4.0, 2.0, 0.0, 0.0, -3.0, 1.0, 1.0, -3.0, 2.0, 4.0, -2.0, 3.0, -1.0, 3.0, 1.0, -1.0, 4.0, 0.0, -3.0, 2.0, -4.0, 4.0, 4.0, -3.0, 3.0, 3.0, 3.0, 1.0, 3.0, 2.0, 0.0, 1.0, 3.0, 2.0, 2.0, -2.0, -4.0, -3.0, -1.0, 0.0, -2.0, 2.0, -1.0, -4.0, -4.0, 4.0, 4.0, 1.0, -4.0, 4.0, 2.0, -4.0, -3.0, -4.0, 3.0, 3.0, 0.0, -2.0, 1.0, 0.0, 3.0, 0.0, -4.0, 2.0, 3.0, 0.0, 4.0, -3.0, 3.0, 3.0, -2.0, 2.0, 0.0, 4.0, 3.0, 0.0, 0.0, -1.0, -4.0, 0.0, 1.0, 3.0, 4.0, -1.0, 4.0, -1.0, -1.0, 0.0, -2.0, 2.0, 2.0, -4.0, 4.0, 3.0, -3.0, 2.0, -4.0, -1.0, 3.0, -3.0, 2.0, 2.0, 2.0, -2.0, -4.0, 1.0, 0.0, -2.0, 1.0, 0.0, 4.0, -1.0, -1.0, -4.0, 4.0, 3.0, 1.0, -1.0, -2.0, 3.0, -2.0, 4.0, 2.0, 1.0, 3.0, 4.0, 2.0, 2.0, 4.0, 4.0, -4.0, 3.0, 1.0, 3.0, 1.0, -2.0, 0.0, 0.0, -1.0, -2.0, -3.0, 0.0, -3.0, 1.0, 0.0, 3.0, -4.0, -2.0, 0.0, -1.0, 3.0, 1.0, 2.0, 2.0, -2.0, -3.0, 4.0, -2.0, 1.0, -2.0, -4.0, -1.0], 'float32').reshape((16, 16)), 0, 0),
        (np.array([15.0, 12.0, 12.0, -8.0, 4.0, 2.0, 0.0], 'float32').reshape((7, 1)), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
