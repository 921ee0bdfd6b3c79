"""Makes allocations larger than their users need."""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import rewrite


def with_enlarged_buffers(func: Any, sizes: dict[Any, int]) -> Any:
    """`sizes` has the new number of elements of each flat buffer."""
    if not sizes:
        return func
    larger = {
        old: tirx.decl_buffer(
            (size,),
            old.dtype,
            old.name,
            scope=old.scope(),
            data_alignment=old.data_alignment,
            **({} if isinstance(old, tirx.Var) else {"data": old.data}),
        )
        for old, size in sizes.items()
    }

    def allocation(node: Any) -> Any:
        if node.buffer not in larger:
            return node
        return tirx.AllocBuffer(larger[node.buffer], annotations=node.annotations)

    # Before 0.26 accesses name a buffer's data variable, which the two can share.
    if not isinstance(next(iter(larger)), tirx.Var):
        return rewrite(func, tirx.AllocBuffer, allocation)
    if hasattr(tirx, "stmt_functor"):
        return func.with_body(tirx.stmt_functor.substitute(func.body, larger))
    return rewrite(func, tirx.Var, lambda variable: larger.get(variable, variable))
