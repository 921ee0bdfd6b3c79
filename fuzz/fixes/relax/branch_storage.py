"""StaticPlanBlockMemory reuses storage outside the branch that allocates it (apache/tvm#20191).

If that branch is not taken, the virtual machine reads a register that nothing has written, and
segfaults.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import after_pass

ENTRY = "0124d8"
FAULT = "src/relax/transform/static_plan_block_memory.cc", "StorageAllocationRewriter"


def _has_a_branch(function: Any) -> bool:
    bindings = (binding for block in function.body.blocks for binding in block.bindings)
    return any(isinstance(binding.value, relax.If) for binding in bindings)


def _allocates_storage(value: Any) -> bool:
    return getattr(getattr(value, "op", None), "name", "") == "relax.memory.alloc_storage"


@after_pass("tvm.relax.transform:StaticPlanBlockMemory", of=relax.Function)
def allocated_again(function: Any) -> Any:
    if not _has_a_branch(function):
        return function
    allocations: dict[Any, Any] = {}
    escaped = []

    @relax.expr_functor.mutator
    class Scoped(relax.PyExprMutator):  # type: ignore[misc]
        # For each storage that can be used here, the variable that holds it.
        visible: dict[Any, Any]

        def visit_seq_expr_(self, sequence: Any) -> Any:
            outer = getattr(self, "visible", {})
            self.visible = dict(outer)
            sequence, self.visible = super().visit_seq_expr_(sequence), outer
            return sequence

        def visit_var_binding_(self, binding: Any) -> None:
            if _allocates_storage(binding.value):
                allocations[binding.var], self.visible[binding.var] = binding.value, binding.var
            super().visit_var_binding_(binding)

        def visit_var_(self, variable: Any) -> Any:
            if variable not in allocations:
                return super().visit_var_(variable)
            if variable not in self.visible:
                escaped.append(variable)
                self.visible[variable] = self.builder_.emit(allocations[variable])
            return self.visible[variable]

    repaired = Scoped().visit_expr(function)
    return repaired if escaped else function
