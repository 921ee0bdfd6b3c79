"""read_at copies the region that a padded read spans, with no guard.

So it reads outside the source.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import accesses, bad_call

ENTRY = "98954e"
FAULT = "src/s_tir/schedule/primitive/read_write_at.cc", "ReadWriteAtImpl::MakeSBlock"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if not (call := bad_call(scene, "read_at")):
        return False
    buffer = call.arguments["block"].reads[call.arguments["read_buffer_index"]].source
    extents = [int(each.value) for each in buffer.ty.shape]
    return (
        any(
            not 0 <= n < extent
            for function in call.after.values()
            for index in accesses(function.body, buffer, "TensorLoad")
            for n, extent in zip(index, extents, strict=True)
        )
        and scene.failure.symptom is not None
        and scene.failure.symptom.kind == "memory"
    )
