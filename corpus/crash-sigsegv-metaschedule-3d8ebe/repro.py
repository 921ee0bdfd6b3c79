# crash in MetaSchedule: SIGSEGV, on index_put(float32[1, 1, 1], float32[1], int64[1], int64[1], int64[1])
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
    leave(status if status >= 0 else THIS_BUG if status == -signal.SIGSEGV else CANNOT_TELL)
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
    v0 = relax.Var('v0', R.Tensor([1, 1, 1], 'float32'))
    x1 = relax.Var('x1', R.Tensor([1], 'float32'))
    x2 = relax.Var('x2', R.Tensor([1], 'int64'))
    x3 = relax.Var('x3', R.Tensor([1], 'int64'))
    x4 = relax.Var('x4', R.Tensor([1], 'int64'))
    bb = relax.BlockBuilder()
    with bb.function('main', [v0, x1, x2, x3, x4]):
        with bb.dataflow():
            v1 = bb.emit(R.index_put(v0, (x2, x3, x4), x1, False))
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


    inputs = [
        np.full((1, 1, 1), 1.0, 'float32'),
        np.full((1,), 1.0, 'float32'),
        np.full((1,), 0, 'int64'),
        np.full((1,), 0, 'int64'),
        np.full((1,), 0, 'int64'),
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
