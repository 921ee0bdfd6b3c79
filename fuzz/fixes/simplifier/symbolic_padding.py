"""The iterator analysis asserts, and cannot prove, that a symbolic extent divides its multiple.

It happens where axes are fused and an extent is a sum, such as `n + 2`. It should report that it
found no map, as it does elsewhere. Then RewriteDataflowReshape would keep the kernel, and dlight's
Matmul would leave a convolution to the next rule, and Fallback would still bind it.
"""

import inspect
from collections.abc import Callable
from typing import Any

import tvm
from tvm import relax, tirx

from fuzz.fixes.dlight._rules import inlined_and_bound
from fuzz.fixes.kit import around, around_pass, nodes, rescue_pass
from fuzz.fixes.relax._bindings import kernels_of_temporaries, known_extents, with_kernels_kept
from fuzz.fixes.simplifier._hiding import while_hidden
from fuzz.fixes.tir._sblocks import sblocks

ENTRY = "d78263"
FAULT = "src/sym/iter_affine_map.cc", "IterMapRewriter::PadDividendToDivisor"


def _has_compound(extents: Any) -> bool:
    return not all(isinstance(extent, tirx.IntImm | tirx.Var) for extent in extents)


def _trips(analyse: Callable[..., object], *arguments: Any) -> bool:
    """Any other error is left for the real call to raise."""
    try:
        analyse(*arguments)
    except Exception as error:
        return isinstance(error, tvm.error.InternalError) and "The padding factor" in str(error)
    return False


def _unmapped_kernels(mod: Any) -> list[Any]:
    return [
        name
        for name, call in kernels_of_temporaries(mod)
        if any(_has_compound(known_extents(each.ty) or ()) for each in (call, *call.args[1].fields))
        and _trips(relax.analysis.has_reshape_pattern, mod[name])
    ]


@around_pass("tvm.relax.transform:RewriteDataflowReshape", when=_unmapped_kernels)
def as_no_reshape(run: Any, mod: Any) -> Any:
    return with_kernels_kept(run, mod, _unmapped_kernels(mod))


def _is_unmapped_by(rule: Any, func: Any, *rest: Any) -> bool:
    extents = [axis.dom.extent for block in nodes(func, sblocks.SBlock) for axis in block.iter_vars]
    return _has_compound(extents) and _trips(inspect.unwrap(type(rule).apply), rule, func, *rest)


@around("tvm.s_tir.dlight.gpu.matmul:Matmul.apply", when=_is_unmapped_by)
@around("tvm.s_tir.dlight.gpu.general_reduction:GeneralReduction.apply", when=_is_unmapped_by)
def for_the_next_rule(*_: Any) -> None:
    return None


@around("tvm.s_tir.dlight.gpu.fallback:Fallback.apply", when=_is_unmapped_by)
def without_a_map(_: Any, rule: Any, func: Any, target: Any, *__: Any) -> Any:
    return inlined_and_bound(func, target)


@rescue_pass(
    "tvm.s_tir.transform:CompactBufferAllocation",
    "tvm.s_tir.transform:ConvertBlocksToOpaque",
    "tvm.tirx.transform:FlattenBuffer",
    error="The padding factor",
)
def with_symbolic_divisions_hidden(run: Any, mod: Any) -> Any:
    def divisions(function: Any) -> list[Any]:
        found = nodes(function, (tirx.FloorDiv, tirx.FloorMod))
        return [each for each in found if _has_compound([each.b])]

    return while_hidden(divisions, run, mod)
