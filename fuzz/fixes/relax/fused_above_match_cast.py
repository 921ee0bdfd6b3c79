"""FuseOps moves a fused call above the match_cast that defines the extents of its result.

It orders groups by the variables that they use, and leaves symbols out.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import after_pass

ENTRY = "bf1e74"
FAULT = "src/relax/transform/fuse_ops.cc", "OperatorFusor::TopoSortByGroupDep"


@after_pass("tvm.relax.transform.transform:FuseOps", of=relax.Function)
def with_symbols_defined_first(function: Any, *_: Any, **__: Any) -> Any:
    known = {symbol for each in function.params for symbol in symbols_in(each)}
    blocks = [in_order(block, known) for block in function.body.blocks]
    if all(new.same_as(old) for new, old in zip(blocks, function.body.blocks, strict=True)):
        return function
    body = relax.SeqExpr(blocks, function.body.body)
    new = relax.Function(function.params, body, function.ret_ty, function.is_pure, function.attrs)
    return relax.BlockBuilder().normalize(new)


def symbols_in(expr: Any) -> list[Any]:
    return list(relax.analysis.tir_vars_in_type(expr.ty))


def in_order(block: Any, known: set[Any]) -> Any:
    """It adds the symbols that the block defines to those `known`."""
    bindings = list(block.bindings)
    casts = [each for each in bindings if isinstance(each, relax.MatchCast)]
    if not (casts and isinstance(block, relax.DataflowBlock)):
        known.update(symbol for cast in casts for symbol in symbols_in(cast.var))
        return block
    definers = {each.var: each for each in bindings}
    for cast in casts:
        for symbol in set(relax.analysis.definable_tir_vars_in_type(cast.ty)) - known:
            known.add(symbol)
            definers[symbol] = cast
    ordered, seen = [], set()

    def place(binding: Any) -> None:
        if binding not in seen:
            seen.add(binding)
            arguments = getattr(binding.value, "args", ())
            symbols = [s for each in (binding.var, *arguments) for s in symbols_in(each)]
            for needed in (*relax.analysis.free_vars(binding.value), *symbols):
                place(definers.get(needed, binding))
            ordered.append(binding)

    for binding in bindings:
        place(binding)
    is_same = all(new.same_as(old) for new, old in zip(ordered, bindings, strict=True))
    return block if is_same else relax.DataflowBlock(ordered)
