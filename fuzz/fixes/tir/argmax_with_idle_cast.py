"""LowerCrossThreadReduction knows no reducer for the argmax in the gradient of max_pool2d.

Once dlight has widened the window's axes, one copy of the position keeps a cast from int64 to int64
and the other does not. The pattern of an argmax needs the two to be written alike.
"""

from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.kit import before_pass, rewrite

ENTRY = "74799e"
FAULT = "src/s_tir/schedule/analysis/reducer.cc", "MatchReducer"


@before_pass("tvm.s_tir.transform:LowerCrossThreadReduction")
def drop_idle_casts(function: Any) -> Any:
    def in_reduction(block: Any) -> Any:
        is_of_a_pair = block.init is not None and len(block.writes) == 2
        return rewrite(block, tirx.Cast, _uncast) if is_of_a_pair else block

    return rewrite(function, s_tir.SBlock, in_reduction)


def _uncast(cast: Any) -> Any:
    return cast.value if cast.ty.dtype == cast.value.ty.dtype else cast
