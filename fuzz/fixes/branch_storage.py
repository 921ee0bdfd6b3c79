"""Allocates again the storage that was made inside a branch, where it is used outside it.

`StaticPlanBlockMemory` reuses such storage after the branch, or in the other one. If the branch is
not taken, the virtual machine then reads a register that nothing has written.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import relax


def is_needed() -> bool:
    x = relax.Var("x", _type_of(relax.const([1.0])))
    builder = relax.BlockBuilder()
    with builder.function("main", [x]):
        branch = relax.If(relax.const(True), _negated_twice(x), x)
        builder.emit_func_output(_negated_twice(builder.emit(branch)))
    mod = builder.get()
    for name in ("LegalizeOps", "RemovePurityChecking", "CallTIRRewrite", "StaticPlanBlockMemory"):
        mod = getattr(relax.transform, name)()(mod)
    return not tvm_ffi.structural_equal(_reallocated(mod["main"]), mod["main"])


def apply() -> None:
    plan = relax.transform.StaticPlanBlockMemory

    def repaired(mod: Any, _: Any) -> Any:
        mod = plan()(mod).clone()
        for name, function in mod.functions_items():
            if isinstance(function, relax.Function) and _has_a_branch(function):
                mod[name] = _reallocated(function)
        return mod

    relax.transform.StaticPlanBlockMemory = lambda: tvm.transform.module_pass(
        repaired, opt_level=0, name="StaticPlanBlockMemory"
    )


def _type_of(value: Any) -> Any:
    return value.ty if hasattr(value, "ty") else value.struct_info


def _negated_twice(x: Any) -> Any:
    return relax.op.negative(relax.op.negative(x))


def _has_a_branch(function: Any) -> bool:
    bindings = (binding for block in function.body.blocks for binding in block.bindings)
    return any(isinstance(binding.value, relax.If) for binding in bindings)


def _allocates_storage(value: Any) -> bool:
    return getattr(getattr(value, "op", None), "name", "") == "relax.memory.alloc_storage"


def _reallocated(function: Any) -> Any:
    allocations: dict[Any, Any] = {}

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
                self.visible[variable] = self.builder_.emit(allocations[variable])
            return self.visible[variable]

    return Scoped().visit_expr(function)
