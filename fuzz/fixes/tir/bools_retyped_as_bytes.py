"""StorageRewrite makes int8 vectors of a bool buffer that is only used a vector at a time.

It leaves the values that are stored there, and those that are loaded, as they were.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import element_of, lanes_of
from fuzz.fixes.kit import around_pass, buffer_of, nodes, rewrite
from fuzz.fixes.tir._statements import loads_and_stores, prim_functions, with_functions

ENTRY = "a1e939"
FAULT = "src/tirx/transform/storage_rewrite.cc", "VectorTypeAccessChecker::OnArrayDeclaration"

_MARK = "keeps_scalar_elements"


def _bool_vectors(function: Any) -> set[Any]:
    made = {each.buffer for each in nodes(function, tirx.AllocBuffer)}
    bools = {each for each in made if str(each.dtype) == "bool"}
    accesses = loads_and_stores(function) if bools else []
    return bools & {buffer_of(a) for a in accesses if lanes_of(a) > 1 and element_of(a) == "bool"}


@around_pass(
    "tvm.tirx.transform:StorageRewrite",
    when=lambda mod: any(map(_bool_vectors, prim_functions(mod).values())),
)
def with_a_scalar_store(run: Any, mod: Any) -> Any:
    """One store of a scalar, which only the pass sees, keeps a buffer's type."""

    def marked(function: Any) -> Any:
        buffers = _bool_vectors(function)

        def edited(allocation: Any) -> Any:
            if allocation.buffer not in buffers:
                return allocation
            store = tirx.BufferStore(allocation.buffer, tirx.const(False), [0])
            return tirx.SeqStmt([allocation, tirx.AttrStmt(0, _MARK, 0, store)])

        return rewrite(function, tirx.AllocBuffer, edited)

    def unmarked(node: Any) -> Any:
        return tirx.Evaluate(0) if node.attr_key == _MARK else node

    result = run(with_functions(mod, marked))
    return with_functions(result, lambda each: rewrite(each, tirx.AttrStmt, unmarked))
