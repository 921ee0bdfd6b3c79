"""Lets the next implementation of a tile primitive take a call that one would get wrong."""

import functools
from collections.abc import Callable
from typing import Any

from fuzz.fixes.kit import after

MATRIX_COPY = "copy.ld_stmatrix:_emit"


def passed_on(emitter: str) -> Callable[[Callable[[Any, Any], object]], Any]:
    """Where the emitter has accepted a call and its context, and the condition holds of them."""

    def decorate(condition: Callable[[Any, Any], object]) -> Any:
        @after(f"tvm.backend.cuda.tile_primitive.{emitter}")
        @functools.wraps(condition)
        def decline(emitted: Any, call: Any, context: Any) -> Any:
            from tvm.tirx.operator.tile_primitive import fail

            return fail(condition.__name__) if condition(call, context) else emitted

        return condition

    return decorate
