"""Lets the implementation of a TIRx tile primitive use its caller's thread index.

Each is parsed as a function of its own, and several forget to turn off the parser's check that a
function defines all that it uses.
"""

from typing import Any

import tvm
from tvm.script import tirx as T

_IMPLEMENTATIONS = "tvm.backend.cuda.tile_primitive."
_PROBE = """
@T.prim_func
def main():
    T.device_entry()
    T.cta_id([1])
    T.thread_id([32])
    total = T.alloc_buffer((1,), "float32", scope="shared")
    row = T.alloc_buffer((1, 4), "float32", scope="shared")
    Tx.cta.sum(total, row, axes=(1,))
"""


def is_needed() -> bool:
    target = tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
    try:
        function = tvm.script.from_source(_PROBE, {"T": T, "Tx": T.tile})
        with target:
            mod = tvm.IRModule({"main": function.with_attr("target", target)})
            tvm.tirx.transform.LowerTIRx()(mod)
    except Exception as error:  # An earlier release has other names for all this.
        return "Invalid use of undefined variable" in str(error)
    return False


def apply() -> None:
    from tvm.tirx.script.parser import entry

    parse = entry.parse

    def leniently(function: Any, *arguments: Any, **options: Any) -> Any:
        if getattr(function, "__module__", "").startswith(_IMPLEMENTATIONS):
            options["check_well_formed"] = False
        return parse(function, *arguments, **options)

    entry.parse = leniently
