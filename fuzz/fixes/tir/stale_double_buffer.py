"""CompactBufferAllocation replaces a buffer, but not where `double_buffer_scope` names it.

InjectDoubleBuffer then finds no allocation for it, even on the kernel of TVM's own test.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import variables_in

ENTRY = "559a8e"
FAULT = "src/s_tir/transform/compact_buffer_region.cc", "BufferCompactor"


@before_pass("tvm.s_tir.transform:InjectDoubleBuffer")
def name_the_new_buffer(function: Any) -> Any:
    def renamed(attribute: Any) -> Any:
        if attribute.attr_key != "double_buffer_scope":
            return attribute
        written = [store.buffer for store in nodes(attribute.body, tirx.BufferStore)]
        named = variables_in(attribute.node)
        names = {each.name for each in named.difference(written)}
        new = next((each for each in written if each.name in names), None)
        if new is None:
            return attribute
        return tirx.AttrStmt(new.data, attribute.attr_key, attribute.value, attribute.body)

    return rewrite(function, tirx.AttrStmt, renamed)
