"""The parts of TVM that reach is counted in, as TVM lists them, and why some are out of reach."""

import importlib
import re
from collections.abc import Callable, Mapping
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
    names: Callable[[], set[str]]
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


PARTS = (
    Part("`torch.export` converters", "torch", torch_converters),
    Part("ONNX converters", "onnx", onnx_converters),
    Part("Relax operators", "operator", relax_operators),
    Part("Relax passes", "pass", lambda: passes_of(relax.transform, relax.backend)),
    Part("TIR passes", "pass", lambda: passes_of(s_tir.transform, tirx.transform)),
    Part("`PassContext` options", "option", lambda: set(tvm.transform.PassContext.list_configs())),
    Part("Schedule primitives", "primitive", lambda: set(primitives())),
    Part("CUDA tensor intrinsics", "intrinsic", intrinsics),
    Part("TIRx primitives for CUDA", "tile", tile_primitives),
)
