# crash in var_use_def_analysis.cc: variable _ has been used before definition, on a kernel with blockize, split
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
        def main(X: T.Buffer((T.int64(1), T.int64(9))), W: T.Buffer((T.int64(16), T.int64(16))), Y: T.Buffer((T.int64(1), T.int64(9)))):
            for thread in T.thread_binding(1, thread="threadIdx.x"):
                with T.sblock("all"):
                    t0 = T.sblock_alloc_buffer((T.int64(1), T.int64(9)), scope="local")
                    for i, j, k in T.grid(T.int64(1), T.int64(9), T.int64(9)):
                        with T.sblock("s0"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                            with T.init():
                                t0[vi, vj] = T.float32(0)
                            t0[vi, vj] = t0[vi, vj] + T.Select(vk <= vj, X[vi, vk], T.float32(0))
                    for i, j, k in T.grid(T.int64(1), T.int64(9), T.int64(9)):
                        with T.sblock("s1"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                            with T.init():
                                Y[vi, vj] = W[vi, vj]
                            Y[vi, vj] = Y[vi, vj] + T.Select(vk <= vj, t0[vi, vk], T.float32(0))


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


    attempt(lambda: sch.split(loop("s1", 2), [None, 4]))
    attempt(lambda: sch.blockize(loop("s1", 1)))
    mod = sch.mod

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)has been used before definition', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
