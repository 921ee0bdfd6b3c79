"""TIRx's reduction in shared memory counts on all the threads of its group, even under an `if`.

The other primitives check that none is left out.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._registers import thread_places

ENTRY = "05d514"
FAULT = ("python/tvm/backend/cuda/tile_primitive/reduction/shared.py", "validate_reduction_shared")


def lacks_threads(target: Any, source: Any, adds: bool, kind: Any, context: Any, *_: Any) -> bool:
    from tvm.backend.cuda.tile_primitive.copy.vec_auto_reg import _all_threads_active

    return not _all_threads_active(context)[0]


@around(
    "tvm.backend.cuda.tile_primitive.reduction.shared:_emit_reduction_shared_cta",
    when=lacks_threads,
)
def by_the_first_of_them(usual: Any, *given: Any) -> Any:
    from tvm.backend.cuda.tile_primitive.reduction.shared import _emit_reduction_shared_thread

    alone, context = _emit_reduction_shared_thread(*given), given[4]
    places = thread_places(context)
    is_first = [places[axis] == start for axis, (_, start) in context.intra.items()]
    return alone.with_body(tirx.IfThenElse(tirx.all(*is_first), alone.body, None))
