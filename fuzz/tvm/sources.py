"""Where in TVM's repository each step is written, and how Python calls it."""

import inspect
import re
from typing import Any

from generators.handling import ROUND_TRIPS
from triage.blame.steps import CODE_GENERATION, IMPORTER, SCHEDULE, TORCH_IMPORTER, Step

# By the prefix of a pass's name: its folder, and the Python module that makes it.
_NAMESPACES = {
    "": ("src/relax/transform", "relax.transform"),
    "s_tir": ("src/s_tir/transform", "s_tir.transform"),
    "tirx": ("src/tirx/transform", "tirx.transform"),
}
# The passes whose file is not named after them: first those in a folder `transform`, by that file.
_IN_TRANSFORM = {
    "relax": {
        "annotate_tir_op_pattern": "AnnotateTIROpPattern",
        "convert_dataflow": "ConvertToDataflow",
        "dataflow_inplace": "DataflowUseInplaceCalls",
        "decompose_ops": "DecomposeOpsForInference DecomposeOpsForTraining",
        "fuse_ops": "FuseOpsByPattern",
        "inline_functions": "InlinePrivateFunctions",
        "lazy_transform_params": "LazyGetInput LazySetOutput",
        "meta_schedule": "MetaScheduleApplyDatabase MetaScheduleTuneIRMod MetaScheduleTuneTIR",
        "normalize": "NormalizeGlobalVar",
        "realize_vdevice": "RealizeVDevice",
        "specialize_primfunc_based_on_callsite": "SpecializePrimFuncBasedOnCallSite",
        "update_vdevice": "UpdateVDevice",
    },
    "s_tir": {
        "bound_checker": "InstrumentBoundCheckers",
        "compact_buffer_region": "CompactBufferAllocation",
        "default_gpu_schedule": "DefaultGPUSchedule",
        "hoist_expression": "HoistIfThenElse",
        "inject_ptx_ldg32": "InjectPTXLDG32",
        "memhammer_lower_auto_copy": "LowerAutoCopy",
        "plan_update_buffer_allocation_location": "PlanAndUpdateBufferAllocationLocation",
        "profile_instrumentation": "InstrumentProfileIntrinsics",
        "tensorcore_infer_fragment": "InferFragment",
        "thread_storage_sync": "ThreadSync",
        "using_assume_to_reduce_branches": "UseAssumeToReduceBranches",
    },
    "tirx": {
        "force_narrow_index_to_i32": "ForceNarrowIndexToInt32",
        "ir_utils": "ConvertSSA",
        "lower_tirx": "LowerTIRx",
        "lower_tirx_opaque": "LowerTIRxOpaque",
        "narrow_datatype": "NarrowDataType",
        "primfunc_utils": "AnnotateEntryFunc Filter",
        "stmt_simplify": "StmtSimplify",
        "storage_rewrite": "PointerValueTypeRewrite",
        "unsupported_dtype_legalize": (
            "BF16ComputeLegalize BF16StorageLegalize FP8ComputeLegalize FP8StorageLegalize"
        ),
    },
}
_FILES = {
    name: f"src/{folder}/transform/{file}.cc"
    for folder, files in _IN_TRANSFORM.items()
    for file, names in files.items()
    for name in names.split()
} | {
    "Apply": "python/tvm/tirx/transform/transform.py",
    "ApplyDefaultSchedule": "python/tvm/s_tir/dlight/base/transform.py",
    "DispatchSampling": "python/tvm/relax/backend/dispatch_sampling.py",
    "DispatchSortScan": "python/tvm/relax/backend/dispatch_sort_scan.py",
    "LowerRuntimeBuiltin": "src/relax/backend/vm/lower_runtime_builtin.cc",
    "VMShapeLower": "src/relax/backend/vm/vm_shape_lower.cc",
    "VerifyMemory": "src/tirx/analysis/verify_memory.cc",
    "VerifyVTCMLimit": "src/s_tir/analysis/calculate_allocated_memory.cc",
}
_CALLS = {
    **ROUND_TRIPS,
    "DefaultGPUSchedule": "s_tir.transform.DefaultGPUSchedule()",
    "DispatchSortScan": "relax.backend.DispatchSortScan()",
    "NarrowDataType": "tirx.transform.NarrowDataType(32)",
    "ThreadSync": (
        'tvm.transform.Sequential([*map(s_tir.transform.ThreadSync, ("shared", "shared.dyn"))])'
    ),
}
_PRIMITIVE_FILES = {
    "loop_transformation": "split fuse reorder merge add_unit_loop loop_partition",
    "for_kind": "bind vectorize unroll parallel",
    "cache_read_write": "cache_read cache_write reindex reindex_cache_read reindex_cache_write",
    "compute_at": "compute_at reverse_compute_at",
    "compute_inline": "compute_inline reverse_compute_inline fuse_reduction_epilogue",
    "reduction": "rfactor decompose_reduction",
    "block_annotate": "storage_align set_scope unsafe_set_dtype",
    "blockize_tensorize": "blockize tensorize",
    "layout_transformation": "transform_layout transform_block_layout",
    "read_write_at": "read_at write_at",
    **{name: name for name in ("cache_index", "decompose_padding", "pad_einsum", "rolling_buffer")},
}
IMPORTER_FILES = {
    IMPORTER: "python/tvm/relax/frontend/onnx/onnx_frontend.py",
    TORCH_IMPORTER: "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "Gradient": "python/tvm/relax/op/_op_gradient.py",
}
CODE_GENERATOR_FILE = "src/backend/cuda/codegen/codegen_cuda.cc"
RUNTIME_FILE = "src/backend/cuda/runtime/cuda_module.cc"


def pass_file(name: str) -> str:
    prefix, _, last = name.rpartition(".")
    folder, _ = _NAMESPACES.get(prefix, _NAMESPACES[""])
    return _FILES.get(last, f"{folder}/{snake_case(last)}.cc")


def pass_call(name: str) -> str:
    prefix, _, last = name.rpartition(".")
    return _CALLS.get(last, f"{_NAMESPACES.get(prefix, _NAMESPACES[''])[1]}.{last}()")


def python_file(thing: Any) -> str:
    """Empty for what is not TVM's, such as a patch's function."""
    module = inspect.getmodule(thing)
    name = module.__name__ if module else ""
    return f"python/{name.replace('.', '/')}.py" if name.startswith("tvm.") else ""


def primitive_step(primitive: str) -> Step:
    found = (file for file, names in _PRIMITIVE_FILES.items() if primitive in names.split())
    file = next((f"src/s_tir/schedule/primitive/{file}.cc" for file in found), "")
    return Step(name=SCHEDULE, part=primitive, file=file)


def repository_path(frame_file: str) -> str:
    """From the path in a traceback."""
    folder = "python/" if frame_file.endswith(".py") else "include/"
    return folder * frame_file.startswith("tvm/") + frame_file


def step_named(name: str) -> Step:
    """Where only the name of a step, and of its primitive, has outlived a crash."""
    if primitive := name.partition(f"{SCHEDULE} ")[2]:
        return primitive_step(primitive)
    if rule := name.partition("dlight ")[2]:
        return Step(name=name, file=f"python/tvm/s_tir/dlight/gpu/{snake_case(rule)}.py")
    files = {**_FILES, **IMPORTER_FILES, CODE_GENERATION: CODE_GENERATOR_FILE}
    return Step(name=name, file=files.get(name, ""))


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
