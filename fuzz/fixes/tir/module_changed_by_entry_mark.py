"""AnnotateEntryFunc changes the module that it is given.

TVM's own check, `testing.immutable_module`, forbids that.
"""

from typing import Any

from fuzz.fixes.kit import around_pass
from fuzz.fixes.tir._immutable import must_stay_unchanged, run_on_a_copy

ENTRY = "a0034b"
FAULT = "src/tirx/transform/primfunc_utils.cc", "AnnotateEntryFunc"


@around_pass("tvm.tirx.transform:AnnotateEntryFunc", when=must_stay_unchanged)
def on_a_copy(run: Any, mod: Any) -> Any:
    return run_on_a_copy(run, mod)
