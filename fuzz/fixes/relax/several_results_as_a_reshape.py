"""RewriteDataflowReshape takes a kernel of several results for a reshape, if the last is a copy."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_pass
from fuzz.fixes.relax._bindings import kernels_of_temporaries, with_kernels_kept

ENTRY = "859cb2"
FAULT = "src/relax/transform/rewrite_dataflow_reshape.cc", "IsCallingTIRReshape"


def _with_several_results(mod: Any) -> list[Any]:
    return [
        name
        for name, call in kernels_of_temporaries(mod)
        if isinstance(call.ty, relax.TupleType) and relax.analysis.has_reshape_pattern(mod[name])
    ]


@around_pass("tvm.relax.transform:RewriteDataflowReshape", when=_with_several_results)
def still_kernels(run: Any, mod: Any) -> Any:
    return with_kernels_kept(run, mod, _with_several_results(mod))
