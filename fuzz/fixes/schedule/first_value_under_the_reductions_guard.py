"""blockize gives the first value of a reduction the whole predicate of its block.

It leaves out the loops of the reduction there, so a guard of theirs names undefined variables.
"""

from typing import Any

from tvm import tirx
from tvm.s_tir import SBlockRealize

from fuzz.fixes.kit import after_in_place, nodes, rewrite
from fuzz.fixes.schedule._editing import clauses_of, conjunction, replace_block, variables_under

ENTRY = "5b0a13"
FAULT = "src/s_tir/schedule/primitive/blockize_tensorize.cc", "GenerateOuterInit"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.blockize")
def with_only_its_own_guards(made: Any, schedule: Any, *_: Any, **__: Any) -> bool:
    outer = (sref := schedule.get_sref(made)).stmt
    if outer.init is None:
        return False
    of_the_update = {loop.loop_var for loop in nodes(outer.body, tirx.For)}

    def edited(realize: Any) -> Any:
        clauses = clauses_of(realize.predicate)
        kept = [each for each in clauses if not variables_under(each) & of_the_update]
        if len(kept) == len(clauses):
            return realize
        return SBlockRealize(realize.iter_values, conjunction(kept), realize.block)

    if (init := rewrite(outer.init, SBlockRealize, edited)).same_as(outer.init):
        return False
    replace_block(schedule, sref, init=init)
    return True
