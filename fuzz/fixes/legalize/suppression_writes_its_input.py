"""NonMaxSuppression marks suppressed boxes in the sorted scores, which it declares only as read.

A GPU schedule therefore inlines the gather that makes those scores and drops their buffer, and the
store is left with a buffer that nothing defines. The operator has no GPU form: it also calls the
host's sort from inside a kernel.
"""

from fuzz.fixes.scene import Scene

ENTRY = "3d37ed"
FAULT = "python/tvm/topi/vision/nms_util.py", "run_all_class_nms"
STEPS = ("FlattenBuffer",)


def holds(scene: Scene) -> bool:
    defined = {each.buffer for each in scene.nodes("AllocBuffer", "DeclBuffer")}
    is_crash = scene.failure.symptom is not None and scene.failure.symptom.kind == "crash"
    return is_crash and any(
        each.tag == "BufferStore" and each.buffer not in {*defined, *function.params}
        for name, function in scene.before.items()
        if "all_class_non_max_suppression" in name
        for each in function.walk()
    )
