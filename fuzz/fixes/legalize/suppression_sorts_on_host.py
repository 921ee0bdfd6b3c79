"""non_max_suppression is legalised with a sort on the host, and that call ends up in a kernel.

The operator has no GPU form.
"""

from fuzz.fixes.scene import Scene

ENTRY = "89d734"
FAULT = "python/tvm/topi/vision/nms.py", "non_max_suppression"
STEPS = ("code generation",)


def holds(scene: Scene) -> bool:
    return "tvm_call_packed" in scene.failure.message and any(
        each.tag == "StringImm" and each.value == "tvm.contrib.sort.argsort_nms"
        for name, function in scene.before.items()
        if "non_max_suppression" in name and "kernel" in name
        for each in function.walk()
    )
