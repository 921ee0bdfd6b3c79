"""VectorizeLoop gives a statement that it cannot vectorise a loop of its own.

That parts a binding from the statements that read it. Every lane then gets the last lane's value,
or the variable is not defined at all.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import nodes, redo_pass, rewrite
from fuzz.fixes.tir._statements import prim_functions, with_fields, with_functions

ENTRY = "a78c2c"
FAULT = "src/tirx/transform/vectorize_loop.cc", "Vectorizer::Scalarize"


def _binds_lanes(loop: Any) -> bool:
    return loop.kind == tirx.ForKind.VECTORIZED and bool(nodes(loop.body, tirx.Bind))


def _is_scalarised(loop: Any) -> bool:
    return bool(loop.loop_var.name.endswith(".s"))


@redo_pass("tvm.tirx.transform:VectorizeLoop")
def as_a_serial_loop(result: Any, run: Any, mod: Any) -> Any:
    def serial(loop: Any) -> Any:
        return with_fields(loop, kind=tirx.ForKind.SERIAL) if _binds_lanes(loop) else loop

    is_parted = any(
        any(map(_is_scalarised, nodes(result[name], tirx.For)))
        for name, function in prim_functions(mod).items()
        if any(map(_binds_lanes, nodes(function, tirx.For)))
    )
    if not is_parted:
        return result
    return run(with_functions(mod, lambda function: rewrite(function, tirx.For, serial)))
