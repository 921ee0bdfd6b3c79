"""get_valid_counts is a loop with no threads, so it runs on the host with device pointers."""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import around_rule

ENTRY = "d653d8"
FAULT = ("python/tvm/topi/vision/nms.py", "get_valid_counts")


def _is_for_a_gpu(*_: Any) -> bool:
    target = tvm.target.Target.current(allow_none=True)
    return target is not None and "gpu" in target.keys


@around_rule("relax.vision.get_valid_counts", "FLegalize", when=_is_for_a_gpu)
def on_one_thread(legalize: Any, builder: Any, call: Any) -> Any:
    made = legalize(builder, call)
    function, thread = builder.get()[made.args[0]], tirx.IterVar((0, 1), "tx", 1, "threadIdx.x")
    kernel = function.with_body(tirx.AttrStmt(thread, "thread_extent", 1, function.body))
    # Nothing is to fuse it or schedule it.
    builder.update_func(
        made.args[0], kernel.with_attr({"tirx.is_scheduled": True, "op_pattern": 8})
    )
    return made
