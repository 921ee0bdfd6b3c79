"""What `run --op`, `--rule`, `--pass` and `--dtype` can name, and the cases that reach each."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product

from generators import dtypes
from generators.case import Case
from generators.family_rows import FAMILIES
from generators.ops import OPS
from generators.plan import Emphasis, Route, spelling

# Names that `route_to` takes, by their kind.
Aim = Mapping[str, Sequence[str]]

_GRAPHS = ("graph", "zero-extent", "matvec")
_PRODUCTS = ("matmul", "linear", "einsum")
_REDUCTIONS = ("sum", "prod", "mean", "max", "min")
_NORMS = ("softmax", "log_softmax", "layer_norm", "rms_norm", "group_norm", "variance", "std")
_RESHAPES = ("reshape", "flatten", "batch_flatten", "expand_dims", "squeeze")
_WITH_DLIGHT = ("default", "unfused", "after-zero", "all-rules")


def _rule(family: str, *operators: str, only: str = "", **rest: object) -> Route:
    pipelines = (only,) if only else _WITH_DLIGHT
    return Route(families=(family,), operators=(operators,), pipelines=pipelines).but(**rest)


_RULES = {
    "Matmul": _rule("graph", *_PRODUCTS, pipelines=("all-rules", "default")),
    "MatmulTensorization": _rule("graph", "matmul", "linear", dtypes=("float16",)),
    "MatmulInt8Tensorization": _rule("graph", "matmul", "linear", dtypes=("int8",)),
    "GEMV": _rule("matvec", *_PRODUCTS),
    "LowBatchGEMV": _rule("matvec", *_PRODUCTS, only="all-rules", symbolic=True),
    "Reduction": _rule("graph", *_REDUCTIONS),
    "GeneralReduction": _rule("graph", *_NORMS),
    "RMSNorm": _rule("graph", "rms_norm", only="all-rules"),
    "Transpose": _rule("graph", "permute_dims", only="all-rules"),
    "Fallback": Route(families=("graph",), pipelines=("fallback",)),
}


def _scheduled(*steps: str) -> Route:
    return Route(families=("schedule",), operators=(steps,))


# The passes of the CUDA pipelines, by what gives them work.
_PASSES = {
    "DispatchSortScan": Route(
        families=("graph",), operators=(("sort", "argsort", "topk", "cumsum", "cumprod"),)
    ),
    "RewriteDataflowReshape": Route(families=("graph",), operators=(_RESHAPES,)),
    "LegalizeOps FoldConstant StaticPlanBlockMemory LowerAllocTensor KillAfterLastUse "
    "CallTIRRewrite LowerRuntimeBuiltin ToNonDataflow RemovePurityChecking": Route(
        families=_GRAPHS
    ),
    "AnnotateTIROpPattern FuseOps FuseTIR": Route(
        families=("graph", "matvec"), pipelines=("default", "after-zero", "all-rules")
    ),
    "VMShapeLower ComputePrimValue": Route(families=_GRAPHS, symbolic=True),
    "ApplyDefaultSchedule": Route(families=_GRAPHS, pipelines=(*_WITH_DLIGHT, "fallback")),
    "DefaultGPUSchedule": Route(families=_GRAPHS, pipelines=("default-gpu-schedule",)),
    "LowerCrossThreadReduction LowerThreadAllreduce LowerWarpMemory": Route(
        families=("schedule", "matvec", "graph"),
        operators=(("cross_thread", *_PRODUCTS, *_REDUCTIONS, *_NORMS),),
        pipelines=_WITH_DLIGHT,
    ),
    "ThreadSync StorageRewrite MergeSharedMemoryAllocations": Route(
        families=("schedule", "sub-byte", "matvec"),
        operators=(("cache_shared", "cross_thread", "shared", "shared.dyn", *_PRODUCTS),),
        pipelines=_WITH_DLIGHT,
    ),
    "PlanAndUpdateBufferAllocationLocation CompactBufferAllocation": _scheduled(
        "cache_shared", "cache_local", "cache_write", "rfactor"
    ),
    "LowerInitBlock LiftThreadBinding UnifyThreadBinding InjectVirtualThread LoopPartition "
    "HoistIfThenElse RenormalizeSplitPattern": Route(families=("schedule", "matvec")),
    "VectorizeLoop": _scheduled("vectorize"),
    "UnrollLoop": _scheduled("unroll"),
    "InferFragment InjectSoftwarePipeline InjectDoubleBuffer LowerMatchBuffer "
    "ManifestSharedMemoryLocalStage": _RULES["MatmulTensorization"],
    "BF16ComputeLegalize BF16StorageLegalize": Route(dtypes=("bfloat16",)),
    "BindTarget VerifyMemory": Route(families=("target-attrs",)),
    "DispatchSampling": Route(families=("llm",), operators=(("multinomial",),)),
    "Gradient": Route(families=("gradient",)),
    "LowerTIRx LowerTIRxOpaque TilePrimitiveDispatch": Route(families=("tirx",)),
    "InjectPTXAsyncCopy": Route(families=("tensor-cores",)),
    "MetaSchedule": Route(families=("meta-schedule",)),
    # Every case gives these work, or no family does.
    "AnnotateEntryFunc AnnotateIrregularLoop AttachGlobalSymbol CanonicalizeLoop "
    "CommonSubexprElim ConvertBlocksToOpaque ConvertSSA "
    "FP8ComputeLegalize FP8StorageLegalize Filter FlattenBuffer InjectPermutedLayout "
    "LowerAutoCopy LowerIntrin LowerOpaqueBlock LowerTVMBuiltin LowerVtcmAlloc MakePackedAPI "
    "NarrowDataType Normalize RemoveNoOp RewriteCUDAGraph RewriteUnsafeSelect SplitHostDevice "
    "StmtSimplify TransformMmaBufferLayout VerifyVTCMLimit": Route(),
}
# Of the operators that a family writes as text, one draw in a hundred has the rarest.
_DRAWS_FOR_WRITTEN = 2000

ROUTES: dict[str, dict[str, Route]] = {
    "rule": _RULES,
    "pass": {name: route for names, route in _PASSES.items() for name in names.split()}
    | {
        name: Route(families=(family,), operators=((name,),))
        for family, row in FAMILIES.items()
        for name in row.passes.split()
    },
    "op": {
        name: Route(families=(family,), operators=((name,),), draws=_DRAWS_FOR_WRITTEN)
        for family, row in FAMILIES.items()
        for name in row.operators.split()
    }
    | {name: Route(families=_GRAPHS, operators=((name,),)) for name in OPS},
    "dtype": {name: Route(dtypes=(name,)) for name in ("bool", *dtypes.NUMERIC)}
    | {name: Route(families=("sub-byte",), dtypes=(name,)) for name in dtypes.SUB_BYTE_BITS}
    # No input has these, so a case converts to them.
    | {
        name: Route(families=("graph",), operators=(("astype",),), dtypes=(name,))
        for name in dtypes.FLOAT8
    },
}


def route_to(kind: str, name: str) -> Route:
    """An operator may also be one family's, as `onnx.Resize` and `torch.sum` are.

    With no family and in ONNX's capitals, it is both that of ONNX and its namesake in Relax.
    """
    if name in ROUTES[kind]:
        return ROUTES[kind][name]
    family, _, own = name.partition(".")
    if own:
        return Route(families=(family,), operators=((own,),))
    namesakes = (each for each in OPS if spelling(each) == spelling(name))
    return Route(families=("graph", "onnx"), operators=((*namesakes, name),))


def as_emphasis(aim: Aim) -> Emphasis:
    """An aim travels with steering's factors, under keys that no weight has."""
    return tuple((f"aim {kind} {name}", 1) for kind, names in aim.items() for name in names)


@lru_cache(maxsize=8)
def routes(emphasis: Emphasis) -> tuple[Route, ...]:
    """One for each choice of a rule or a pass, an operator and a dtype, among those aimed at."""
    keys = [key.split()[1:] for key, _ in emphasis if key.startswith("aim ")]

    def aimed(*kinds: str) -> list[Route]:
        named = [r for k in kinds for name, r in ROUTES[k].items() if [k, name] in keys]
        named += [route_to(k, name) for k, name in keys if k in kinds and name not in ROUTES[k]]
        return named or [Route()]

    return tuple(
        _joined(*each) for each in product(aimed("rule", "pass"), aimed("op"), aimed("dtype"))
    )


def _joined(step: Route, op: Route, dtype: Route) -> Route:
    """Where they disagree, what the user named outranks what the table suggests."""
    families = step.families or op.families
    name = op.operators[0][0] if op.operators else ""
    if name in OPS and not any(name in group for group in step.operators):
        # Only this family has every operator.
        families = (*families, "graph")
    return step.but(
        families=dtype.families or families,
        operators=step.operators + op.operators + dtype.operators,
        dtypes=dtype.dtypes or step.dtypes,
        draws=op.draws if families == op.families and not dtype.dtypes else step.draws,
    )


def follows(case: Case, route: Route) -> bool:
    operators = {*map(spelling, case.program.aim_names())} if route.operators else set()
    types = {*(tensor.dtype for tensor in case.inputs), *case.program.conversions()}
    return (
        not any(operators.isdisjoint(map(spelling, group)) for group in route.operators)
        and (not route.dtypes or not types.isdisjoint(route.dtypes))
        and (not route.symbolic or any(tensor.symbols for tensor in case.inputs))
    )
