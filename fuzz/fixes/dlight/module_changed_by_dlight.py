"""ApplyDefaultSchedule changes the module that it is given.

TVM's own check, `testing.immutable_module`, forbids that.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import around

ENTRY = "507c15"
FAULT = "python/tvm/s_tir/dlight/base/transform.py", "ApplyDefaultSchedule.transform_module"


@around(
    "tvm.s_tir.dlight.base.transform:ApplyDefaultSchedule.__init__",
    when=lambda *_: tvm.transform.PassContext.current().config.get("testing.immutable_module"),
)
def on_a_copy(initialise: Any, made: Any, *rules: Any) -> None:
    initialise(made, *rules)
    transform = made._inst.transform_module
    made._inst.transform_module = lambda mod, context: transform(mod.clone(), context)
