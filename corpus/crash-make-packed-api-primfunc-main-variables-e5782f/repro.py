# crash in make_packed_api.cc: in PrimFunc main variables _ are used, on a kernel with blockize, reindex, set_scope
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
        def main(X: T.Buffer((9, 3)), W: T.Buffer((16, 16)), Y: T.Buffer((9, 3))):
            for thread in T.thread_binding(1, thread="threadIdx.x"):
                with T.sblock("all"):
                    t0 = T.sblock_alloc_buffer((9, 3), scope="local")
                    for i, j, k in T.grid(9, 3, 3):
                        with T.sblock("s0"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                            with T.init():
                                t0[vi, vj] = W[vi, vj]
                            t0[vi, vj] = t0[vi, vj] + X[vi, vk] * W[vk, vj]
                    for i, j in T.grid(9, 3):
                        with T.sblock("s1"):
                            vi, vj = T.axis.remap("SS", [i, j])
                            Y[vi, vj] = t0[vi // 2, vj % 3 * (vj // 3 % 2)]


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


    attempt(lambda: sch.set_scope(sch.reindex(block("s0"), ('read', 0)), 0, 'local'))
    attempt(lambda: sch.blockize(loop("s0", 3)))
    mod = sch.mod

    with target, tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(mod, target)
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)in PrimFunc main variables', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
