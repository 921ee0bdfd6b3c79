"""TopologicalSort may move an in-place call before a reader of the tensor that it overwrites."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import redo_pass
from fuzz.fixes.relax._bindings import is_relax_call

ENTRY = "a72068"
FAULT = "src/relax/transform/topological_sort.cc", "TopologicalSorter::VisitBindingBlock_"


def _in_a_safe_order(before: Any, after: Any) -> Any:
    """As it was sorted, within each stretch that ends at an in-place call."""
    stretches, count = {}, 0
    for binding in before.bindings:
        is_in_place = is_relax_call(binding.value, "call_tir_inplace", "call_inplace_packed")
        stretches[binding.var] = count + is_in_place
        count += 2 * is_in_place
    bindings = sorted(after.bindings, key=lambda each: stretches[each.var]) if count else ()
    is_kept = all(a.same_as(b) for a, b in zip(bindings, after.bindings, strict=False))
    return after if is_kept else type(after)(bindings)


@redo_pass("tvm.relax.transform:TopologicalSort")
def around_in_place_calls(result: Any, run: Any, mod: Any) -> Any:
    for name, new in result.functions_items():
        if not isinstance(new, relax.Function):
            continue
        pairs = [*zip(mod[name].body.blocks, new.body.blocks, strict=False)]
        blocks = [_in_a_safe_order(*each) for each in pairs]
        if any(block is not after for block, (_, after) in zip(blocks, pairs, strict=True)):
            body, result = relax.SeqExpr(blocks, new.body.body), result.clone()
            result[name] = relax.Function(new.params, body, new.ret_ty, new.is_pure, new.attrs)
    return result
