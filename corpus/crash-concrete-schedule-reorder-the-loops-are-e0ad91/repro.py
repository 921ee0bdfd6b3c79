# crash in concrete_schedule.cc: reorder: The loops are not in a chain because there is a non-single-branch stmt in between, on variance(float32[1, 2])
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
    x0 = relax.Var('x0', R.Tensor([1, 2], 'float32'))
    bb = relax.BlockBuilder()
    with bb.function('main', [x0]):
        with bb.dataflow():
            v1 = bb.emit(R.variance(x0, axis=[1], keepdims=False))
            result = bb.emit_output(v1)
        bb.emit_func_output(result)
    mod = bb.get()

    SEED = 1


    def sampled_schedules(kind, seed):
        """A pass that schedules each function with a random point of its design space."""
        from tvm.s_tir import meta_schedule as ms

        if kind == "cuda-tensorcore":
            from tvm.s_tir.tensor_intrin import cuda  # It registers the intrinsics.

        limits = {"max_threads_per_block": 1024, "max_shared_memory_per_block": 49152}
        card = tvm.target.Target({"kind": "cuda", "arch": target.arch, **limits})

        def sample(function, mod, _):
            if function.attrs.get("tirx.is_scheduled"):
                return function
            space = ms.space_generator.PostOrderApply(sch_rules=kind, postprocs=kind, mutator_probs={})
            context = ms.TuneContext(
                function, target=card, space_generator=space, rand_state=seed, num_threads=1
            )
            sketches = context.generate_design_space()
            for n in range(seed, seed + 6):
                sch, sketch = s_tir.Schedule(context.mod, seed=n), sketches[n % len(sketches)]
                try:
                    s_tir.Trace(sketch.trace.insts, {}).apply_to_schedule(sch, remove_postproc=True)
                    sch.enter_postproc()
                    is_kept = all(each.apply(sch) for each in space.postprocs)
                except Exception:  # Tuning passes over such a sample too.
                    continue
                if is_kept:
                    scheduled = sch.mod["main"].without_attr("global_symbol")
                    return scheduled.with_attr("tirx.is_scheduled", True)
            return function

        return tirx.transform.prim_func_pass(sample, opt_level=0, name="MetaSchedule")


    with target, tvm.transform.PassContext(opt_level=3):
        mod = relax.backend.DispatchSortScan()(mod)
        mod = relax.get_pipeline("zero")(mod)
        mod = sampled_schedules('cuda', SEED)(mod)
        mod = dl.ApplyDefaultSchedule(dl.gpu.Fallback())(mod)
        executable = tvm.compile(mod, target, relax_pipeline="default_build")
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)The loops are not in a chain because there is a non\\-single\\-branch stmt in between', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
