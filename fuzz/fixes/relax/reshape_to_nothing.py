"""RewriteDataflowReshape passes an empty result's shape to `reshape`.

That reads an extent of 0 as "copy the input's extent", although the input may have no such axis.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_pass
from fuzz.fixes.relax._bindings import kernels_of_temporaries, known_extents, with_kernels_kept
from fuzz.fixes.tir._sblocks import has_zero_extent

ENTRY = "4dc357"
FAULT = "src/relax/transform/rewrite_dataflow_reshape.cc", "DataflowReshapeRewriter::VisitExpr_"


def _empty_reshapes(mod: Any) -> list[Any]:
    return [
        name
        for name, call in kernels_of_temporaries(mod)
        if has_zero_extent(known_extents(call.ty) or ())
        and relax.analysis.has_reshape_pattern(mod[name])
    ]


@around_pass("tvm.relax.transform:RewriteDataflowReshape", when=_empty_reshapes)
def left_as_kernels(run: Any, mod: Any) -> Any:
    return with_kernels_kept(run, mod, _empty_reshapes(mod))
