"""SplitHostDevice changes the module that it is given.

TVM's own check, `testing.immutable_module`, forbids that.
"""

from typing import Any

from fuzz.fixes.kit import around_pass
from fuzz.fixes.tir._immutable import must_stay_unchanged, run_on_a_copy

ENTRY = "9ec6db"
FAULT = "src/tirx/transform/split_host_device.cc", "SplitHostDevice"


@around_pass("tvm.tirx.transform:SplitHostDevice", when=must_stay_unchanged)
def on_a_copy(run: Any, mod: Any) -> Any:
    return run_on_a_copy(run, mod)
