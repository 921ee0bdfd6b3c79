"""The parts of TVM that reach is counted in, as TVM lists them, and why some are out of reach."""

import importlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple
from unittest import mock

import tvm
from tvm import relax, s_tir, tirx

from fuzz.tvm.history import primitives

BY_CHANCE = "These runs did not happen to draw it, or no family does"


class Part(NamedTuple):
    title: str
    # As `run --reach` names it.
    kind: str
    names: Callable[[], Iterable[str]]
    # For each reason, a pattern for the names that it explains.
    reasons: Mapping[str, str] = {}


def why_not(part, name):
    fitting = (reason for reason, names in part.reasons.items() if re.fullmatch(names, name))
    return next(fitting, BY_CHANCE)


def torch_converters():
    from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

    return set(ExportedProgramImporter().convert_map)


def onnx_converters():
    from tvm.relax.frontend.onnx.onnx_frontend import _get_convert_map

    return set(_get_convert_map())


def relax_operators():
    return {name for name in tvm.ir.Op.list_op_names() if name.startswith("relax.")}


def passes_of(*modules):
    found = (each for module in modules for each in vars(module).items())
    return {
        name
        for name, maker in found
        if name[0].isupper()
        and callable(maker)
        and not re.search("Pass$|Config$|^FusionPattern|^PatternCheck|^Hoisted|^Callable", name)
    }


def intrinsics():
    """TVM cannot list them, so its module is watched as it registers them again."""
    module = importlib.import_module("tvm.s_tir.tensor_intrin.cuda")
    with (
        mock.patch.object(s_tir.TensorIntrin, "register") as register,
        mock.patch("tvm_ffi.register_global_func", return_value=lambda function: function),
    ):
        importlib.reload(module)
    return {call.args[0] for call in register.call_args_list}


def tile_primitives():
    from tvm.tirx.operator.tile_primitive.dispatcher import list_registered_schedules

    schedules = list_registered_schedules().items()
    return {name.rpartition(".")[2] for name, targets in schedules if "cuda" in targets}


_TORCH = {
    "The result is random or uninitialised": r"(bernoulli|exponential|randn|empty).*",
    "The tensors are sparse": r".*sparse.*",
    "It is arithmetic on sizes, or a check, and computes no tensor": (
        r"[a-z]+(?<!cond)|_assert.*|sym_.*|item.*|_local_scalar.*"
    ),
    "It updates its operand or branches, and no row writes such a call": r".*[a-z6]_\..*|cond",
}
_ONNX = {"It is TVM's own, and no reference runs it": "AllClassNMS"}
_OPERATORS = {
    "It needs several devices": r"relax\.(ccl|dist)\..*",
    "It calls or prints outside the module": r"relax\.(call_\w+_packed|call_py_func|print)",
    "Only TVM's lowering makes it, or it reads a tensor's header": (
        r"relax\.((builtin|inspect|vm)\..*|memory\.(alloc|kill).*|invoke_closure|wrap_param)"
    ),
    "It steers differentiation, and no family draws it": r".*_checkpoint|.*_with_grad",
}
_RELAX_PASSES = {
    "It needs an external library or code generator": (
        "AllocateWorkspace|AttachExternModules|MergeCompositeFunctions|RunCodegen|SplitCallTIR.*"
    ),
    "It needs several devices": ".*IPC.*",
    "It needs timings from tuning": "MetaSchedule.*|SplitLayoutRewritePreproc",
    "It makes the module call back into its caller": "Lazy.*",
    "It is another name for a pass that is reached": "VMBuiltinLower",
    "It runs, but found nothing to change": "Normalize|ComputePrimValue",
}
_TIR_PASSES = {
    "It is for another target": ".*(Vtcm|VTCM|AsyncDMA).*|RemoveWeightLayoutRewriteBlock",
    "It is for profiling": "InstrumentProfileIntrinsics",
    "It only checks a module": "VerifyMemory",
    "It runs, but found nothing to change": (
        "AnnotateIrregularLoop|Inject.*|InstrumentBoundCheckers|TransformMmaBufferLayout"
    ),
}
_OPTIONS = {
    "It is for profiling": r".*(lwp|instr_siblings|reset_start_id).*",
    "It is for another target": r".*(vtcm_capacity|fallback_device_type|level_predication)",
    "It is no choice of how to compile": r".*(add_lower_pass|is_entry_func)",
}
_INTRINSICS = {
    "Only MetaSchedule applies it, from C++, where that is not recorded": r".*m16n8k8.*",
    "No intrinsic multiplies what it loads": r"wmma_load.*_a_trans.*",
}
_TILES = {"It needs sm_100, which the simulator does not model": "gemm_async"}
PARTS = (
    Part("`torch.export` converters", "torch", torch_converters, _TORCH),
    Part("ONNX converters", "onnx", onnx_converters, _ONNX),
    Part("Relax operators", "operator", relax_operators, _OPERATORS),
    Part("Relax passes", "pass", partial(passes_of, relax.transform, relax.backend), _RELAX_PASSES),
    Part("TIR passes", "pass", partial(passes_of, s_tir.transform, tirx.transform), _TIR_PASSES),
    Part("`PassContext` options", "option", tvm.transform.PassContext.list_configs, _OPTIONS),
    Part("Schedule primitives", "primitive", primitives),
    Part("CUDA tensor intrinsics", "intrinsic", intrinsics, _INTRINSICS),
    Part("TIRx primitives for CUDA", "tile", tile_primitives, _TILES),
)
