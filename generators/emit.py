"""A case as plain Python. The sandbox runs this very text, and `repro.py` prints it."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from generators import dtypes
from generators.build import CUDA_GRAPHS, Build, Pipeline
from generators.case import Calling, Case
from generators.handling import Handling, arranged
from generators.inputs import Input

IMPORTS = """\
import numpy as np
import tvm
from tvm import relax, s_tir, tirx
from tvm.s_tir import dlight as dl
from tvm.script import ir as I, relax as R, tirx as T
"""


class Stages(NamedTuple):
    """Each runs after `IMPORTS` and the ones before it, given `constants` and any ONNX `model`."""

    # Defines `target` and `mod`.
    define: str
    # Defines `executable`.
    compile: str
    # Defines `run(arrays, results)`, which returns the outputs as numpy arrays. `results` holds
    # the shape and dtype of each output that the caller has to allocate.
    run: str


_BIND_PARAMETERS = """\
if mod["main"].attrs.get("params"):
    mod, kept = relax.frontend.detach_params(mod)
    weights = dict(zip(reversed(mod["main"].params), reversed(kept["main"])))
    mod["main"] = mod["main"].bind_params(weights).without_attr("num_input")
"""


def importer_source(inputs: Sequence[Input], build: Build) -> str:
    """Python that defines `mod` from the ONNX `model`."""
    # Without its shape here, the importer would turn a declared extent of 0 into a symbol.
    shapes = {t.name: list(t.shape) for t in inputs if not t.constant and not any(t.symbols)}
    option = ", keep_params_in_input=True" * build.keeps_parameters
    return (
        "from tvm.relax.frontend.onnx import from_onnx\n\n"
        f"mod = from_onnx(model, shape_dict={shapes!r}{option})\n"
        f"{_BIND_PARAMETERS * build.keeps_parameters}"
    )


def stages(case: Case, *, llvm: bool = False) -> Stages:
    program, build = case.program, case.build
    source = (importer_source if case.uses_importer else program.source)(case.inputs, build)
    target = "llvm" if llvm else program.handling.llvm or build.target
    define = f"target = tvm.target.Target({target!r})\n{source.strip()}\n"
    if program.calling == "script":
        return Stages(define, compile="", run="def run(arrays, results):\n    return []\n")
    if program.calling == "analysis":
        return Stages(define, compile="", run="")
    on_host = llvm or bool(program.handling.llvm)
    return Stages(define, _compile_source(case, llvm), _run_source(case, on_host))


class _Recipe(NamedTuple):
    first: tuple[str, ...] = ()
    # `first` has scheduled everything, so only lowering is left.
    scheduled: bool = False
    without: tuple[str, ...] = ()
    # Python that defines what `first` calls.
    helpers: str = ""


# Sorts and scans have GPU kernels of their own, which legalising first would bypass.
_ZERO = ("relax.backend.DispatchSortScan()", 'relax.get_pipeline("zero")')
_DEFAULT_RULES = ("Matmul", "GEMV", "Reduction", "GeneralReduction", "Fallback")


def dlight(*rules: str) -> str:
    return f"dl.ApplyDefaultSchedule({', '.join(f'dl.gpu.{rule}()' for rule in rules)})"


def _scheduled_by(*rules: str) -> _Recipe:
    return _Recipe((*_ZERO, dlight(*rules)), scheduled=True)


_SAMPLER = '''\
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


'''


def _sampled(kind: str) -> _Recipe:
    sample = f"sampled_schedules({kind!r}, SEED)"
    return _Recipe((*_ZERO, sample, dlight("Fallback")), scheduled=True, helpers=_SAMPLER)


_RECIPES: dict[Pipeline, _Recipe] = {
    "default": _Recipe(),
    "unfused": _Recipe(without=("FuseOps",)),
    "after-default-build": _Recipe(('relax.get_pipeline("default_build")',)),
    "after-zero": _Recipe(_ZERO),
    "all-rules": _scheduled_by("LowBatchGEMV", "Transpose", "RMSNorm", *_DEFAULT_RULES),
    "fallback": _scheduled_by("Fallback"),
    "default-gpu-schedule": _Recipe((*_ZERO, "s_tir.transform.DefaultGPUSchedule()"), True),
    "meta-schedule": _sampled("cuda"),
    "meta-schedule-tensorcore": _sampled("cuda-tensorcore"),
}


def _compile_source(case: Case, llvm: bool) -> str:
    recipe = (
        _Recipe() if llvm or case.program.calling == "kernel" else _RECIPES[case.build.pipeline]
    )
    if llvm and case.program.is_operator_graph:
        # As a control it goes through the same Relax passes. Only the schedules are a GPU's.
        recipe = _Recipe(_ZERO[1:], without=_RECIPES[case.build.pipeline].without)
    build, handling = case.build, Handling() if llvm else case.program.handling
    config = handling.config | build.config
    context = {"disabled_pass": [*recipe.without, *build.disabled_passes], "config": config}
    options = f"opt_level={build.opt_level}"
    options += "".join(f", {name}={value!r}" for name, value in context.items() if value)
    lines = [f"mod = {step}(mod)" for step in (*handling.passes, *recipe.first)]
    if case.program.calling == "in-place" and not llvm and handling.layout is None:
        lines = [_SCHEDULE_IF_BARE]
    given = ({"relax_pipeline": '"default_build"'} if recipe.scheduled else {}) | handling.options
    rest = "".join(f", {name}={value}" for name, value in given.items())
    # Only the older function takes this option.
    call = "relax.build" if "exec_mode" in given else "tvm.compile"
    lines.append(f"executable = {call}(mod, target{rest})")
    body = "".join(f"    {line}\n" for line in "\n".join(lines).splitlines())
    helpers = recipe.helpers and f"SEED = {build.seed + 1}\n\n\n{recipe.helpers}"
    return f"{helpers}with target, tvm.transform.PassContext({options}):\n{body}"


DEFAULT_SCHEDULE = dlight(*_DEFAULT_RULES)
_SCHEDULE_IF_BARE = f"""\
if "threadIdx" not in mod.script() and "blockIdx" not in mod.script():
    mod = {DEFAULT_SCHEDULE}(mod)"""

_WHOLE_BYTES = """
def upload(array):
    return tvm.runtime.tensor(array, device)


def allocate(shape, dtype):
    return tvm.runtime.empty(shape, dtype, device)


def download(tensor):
    return tensor.numpy()
"""

SUB_BYTE_TRANSFERS = """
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
"""

VECTORS = """

def as_vectors(tensor):
    *shape, lanes = tensor.shape
    return tensor._create_view(shape, f"{tensor.dtype}x{lanes}")
"""

_RUN_KERNEL = """

def run(arrays, results):
    outputs = [allocate(shape, dtype) for shape, dtype in results]
    executable["main"](*map(upload, arrays), *outputs)
    return [download(output) for output in outputs]
"""

_RUN_IN_PLACE = """

def run(arrays, results):
    arguments = [{arguments}]
    executable["main"](*arguments)
    return [download(each) for each in arguments if isinstance(each, tvm.runtime.Tensor)]
"""

_RUN_VM = """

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
    vm = vm or relax.VirtualMachine(executable, {devices}, memory_cfg="naive")
    return {read}(vm["main"]({arguments}))
"""

# A graph replays into memory that it keeps, and no call's results may lie there.
_KEEP_RESULTS = """

earlier = []


def keep(latest):
    for result, first in earlier:
        pairs = zip(flatten(result), first)
        assert all(a.tobytes() == b.tobytes() for a, b in pairs), "a later call changes a result"
    earlier.append((latest, flatten(latest)))
    return earlier[-1][1]
"""


_RUNS: dict[Calling, str] = {"relax": _RUN_VM, "kernel": _RUN_KERNEL, "in-place": _RUN_IN_PLACE}
_ARGUMENTS: dict[str, Callable[[Any], str]] = {
    "tensor": "upload({})".format,
    "vectors": "as_vectors(upload({}))".format,
    "scalar": "{}.item()".format,
    "shape": "tvm.runtime.ShapeTuple({}.tolist())".format,
    "tuple": lambda parts: f"[{', '.join(parts)}]",
}


def _run_source(case: Case, llvm: bool) -> str:
    packed = any(tensor.dtype in dtypes.SUB_BYTE_BITS for tensor in case.inputs)
    layout, arrays = case.program.handling.layout, (f"arrays[{n}]" for n in itertools.count())
    is_plain = all(kind == "tensor" for kind in layout or ())
    arguments = ["*map(upload, arrays)"] if is_plain else arranged(layout, arrays, _ARGUMENTS)
    keeps = bool(case.build.config.get(CUDA_GRAPHS))
    run = _KEEP_RESULTS * keeps + _RUNS[case.program.calling].format(
        read="keep" if keeps else "flatten",
        devices="device" if llvm else "[device, tvm.cpu()]",
        arguments=", ".join(arguments),
    )
    device = f"device = tvm.{'cpu' if llvm else 'cuda'}()\n\n"
    transfers = SUB_BYTE_TRANSFERS if packed else _WHOLE_BYTES
    return device + transfers + VECTORS * ("as_vectors" in run) + run


def type_checks(case: Case) -> str:
    """Only a program that is written directly has variables whose types can be read."""
    return "" if case.uses_importer else case.program.type_checks(case.inputs)
