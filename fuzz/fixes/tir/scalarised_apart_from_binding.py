"""VectorizeLoop gives a statement that it cannot vectorise a loop of its own.

That parts a binding from the statements that read it. Every lane then gets the last lane's value,
or the variable is not defined at all.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import nodes, redo_pass, rewrite
from fuzz.fixes.tir._statements import prim_functions, variables_in, with_fields, with_functions

ENTRY = "a78c2c"
FAULT = "src/tirx/transform/vectorize_loop.cc", "Vectorizer::Scalarize"


def _binds_lanes(loop: Any) -> bool:
    return loop.kind == tirx.ForKind.VECTORIZED and bool(nodes(loop.body, tirx.Bind))


def _is_parted(function: Any, bound: set[Any]) -> bool:
    """Whether one of those variables is read where its binding does not reach."""

    def unbound(node: Any) -> set[Any]:
        return (variables_in(node) & bound) - {each.var for each in nodes(node, tirx.Bind)}

    def is_scalarised(loop: Any) -> bool:
        return bool(loop.loop_var.name.endswith(".s"))

    def without_lanes(loop: Any) -> Any:
        return tirx.Evaluate(0) if is_scalarised(loop) else loop

    scalarised = filter(is_scalarised, nodes(function, tirx.For))
    rest = rewrite(function, tirx.For, without_lanes)
    outside = {each.var for each in nodes(rest, tirx.Bind)}
    return bool(unbound(rest)) or any(unbound(each) - outside for each in scalarised)


@redo_pass("tvm.tirx.transform:VectorizeLoop")
def as_a_serial_loop(result: Any, run: Any, mod: Any) -> Any:
    def serial(loop: Any) -> Any:
        return with_fields(loop, kind=tirx.ForKind.SERIAL) if _binds_lanes(loop) else loop

    def bound_in(function: Any) -> set[Any]:
        loops = filter(_binds_lanes, nodes(function, tirx.For))
        return {each.var for loop in loops for each in nodes(loop, tirx.Bind)}

    bindings = {name: bound_in(function) for name, function in prim_functions(mod).items()}
    if not any(bound and _is_parted(result[name], bound) for name, bound in bindings.items()):
        return result
    return run(with_functions(mod, lambda function: rewrite(function, tirx.For, serial)))
