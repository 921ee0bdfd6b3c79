"""One row for each family. It imports none of them, since that takes seconds."""

from collections.abc import Sequence
from typing import NamedTuple

from generators.plan import Route

# A mixed run draws the slow families only from this case on, so that a short one stays short.
SLOW_FROM = 200


class Family(NamedTuple):
    # A function of `generators.families` from a `Plan` to a strategy of cases.
    strategy: str
    # Its share of a run. One that makes large kernels has a share for those, and the rest is
    # spread so that each operator of a table is met about as often as those of the others.
    weight: int
    # It is made of the operator table or of our own kernels, and numpy judges it.
    is_core: bool = False
    # It takes seconds to load, or for each case.
    is_slow: bool = False
    # For aiming: the passes that it applies by name, and the Relax operators that it writes as
    # text, which have no row in the operator table.
    passes: str = ""
    operators: str = ""
    # On another TVM, one of so many cases must get a verdict, or it is left out.
    probes: int = 8


FAMILIES = {
    "zero-extent": Family("zero_extent:zero_extent_cases", 2, is_core=True),
    "sub-byte": Family("sub_byte:sub_byte_cases", 1, is_core=True),
    "target-attrs": Family("target_attrs:target_attrs_cases", 1, is_core=True),
    "matvec": Family("matvec:matvec_cases", 3, is_core=True),
    "graph": Family("graph:graph_cases", 5, is_core=True),
    "schedule": Family("schedule:schedule_cases", 3, is_core=True),
    "onnx": Family("onnx:onnx_cases", 8),
    # An older importer declines many calls.
    "torch": Family("torch_modules:torch_cases", 4, is_slow=True, probes=16),
    "passes": Family(
        "relax_passes:pass_cases",
        3,
        passes="AdjustMatmulOrder BindParams BindSymbolicVars BundleModelParams "
        "CanonicalizeBindings CombineParallelMatmul ConvertLayout ConvertToDataflow "
        "DataflowUseInplaceCalls DeadCodeElimination DecomposeOpsForInference "
        "DecomposeOpsForTraining EliminateCommonSubexpr ExpandMatmulOfSum ExpandTupleArguments "
        "FastMathTransform FoldBatchnormToConv2D FuseOpsByPattern FuseTransposeMatmul "
        "InlinePrivateFunctions LambdaLift LiftTransformParams NormalizeGlobalVar "
        "OptimizeLayoutTransform RealizeVDevice RemoveRedundantReshape RemoveUnusedOutputs "
        "RemoveUnusedParameters ReorderPermuteDimsAfterConcat ReorderTakeAfterMatmul "
        "ToMixedPrecision TopologicalSort UpdateParamType UpdateVDevice",
        operators="hint_on_device layout_transform stop_lift_params to_vdevice",
    ),
    "control-flow": Family(
        "control_flow:control_flow_cases",
        2,
        operators="arange assert_op call_tir call_tir_inplace collapse_sum_like "
        "cross_entropy_with_logits dequantize ensure_zero_offset ewise_fma eye full full_like "
        "match_cast no_grad ones quantize shape_of shape_to_tensor size view zeros",
    ),
    "gradient": Family("gradient:gradient_cases", 1),
    "tir": Family(
        "tir:tir_cases", 3, passes="ForceNarrowIndexToInt32 HoistExpression RemoveAssume"
    ),
    "indices": Family("indices:index_cases", 1),
    "primitives": Family("primitives:primitive_cases", 2),
    "options": Family("options:option_cases", 2),
    "meta-schedule": Family("meta_schedule:meta_schedule_cases", 2, is_slow=True),
    "tensor-cores": Family("recipes:tensor_core_cases", 1, is_slow=True),
    "tirx": Family("recipes:tile_cases", 4, probes=24),
    "llm": Family("recipes:llm_cases", 1, is_slow=True),
    "model-sized": Family("model_sized:model_sized_cases", 1, is_slow=True),
}
CORE_FAMILIES = tuple(name for name, family in FAMILIES.items() if family.is_core)


def fitting(families: Sequence[str], route: Route, index: int) -> Sequence[str]:
    """Those that the case at this index may come from."""
    aimed = [name for name in families if name in route.families] or families
    return [name for name in aimed if index >= SLOW_FROM or not FAMILIES[name].is_slow] or aimed
