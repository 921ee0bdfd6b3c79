"""CommonSubexprElim takes a thread's variable for one value in all the launches that have it.

The unrolled turns of a loop of launches share theirs, so an expression of it is moved to the host.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import nodes, redo_pass, rewrite
from fuzz.fixes.tir._statements import (
    prim_functions,
    thread_launches,
    variables_in,
    with_a_new_thread_variable,
    with_functions,
)

ENTRY = "c49903"
FAULT = "src/tirx/transform/common_subexpr_elim.cc", "CSEPlanner"


@redo_pass("tvm.tirx.transform:CommonSubexprElim")
def each_launch_with_its_own(result: Any, run: Any, mod: Any) -> Any:
    has_leaked = any(map(_binds_on_the_host, prim_functions(result).values()))
    return run(with_functions(mod, _renewed)) if has_leaked else result


def _binds_on_the_host(function: Any) -> bool:
    launches = thread_launches(function)
    if len(variables := {each.node.var for each in launches}) == len(launches):
        return False
    inside = {bind.var for each in launches for bind in nodes(each, tirx.Bind)}
    outside = (bind for bind in nodes(function, tirx.Bind) if bind.var not in inside)
    return any(variables.intersection(variables_in(bind.value)) for bind in outside)


def _renewed(function: Any) -> Any:
    seen = set()

    def renewed(launch: Any) -> Any:
        if launch.attr_key != "thread_extent":
            return launch
        if launch.node.var in seen:
            return with_a_new_thread_variable(launch, launch.value)
        seen.add(launch.node.var)
        return launch

    return rewrite(function, tirx.AttrStmt, renewed)
