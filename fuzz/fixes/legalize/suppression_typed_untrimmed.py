"""`all_class_non_max_suppression` is typed with a row for every box, but legalised to trim them.

Where that type stays, as for the result of an `if`, the check of the shape fails at run time.
"""

from fuzz.fixes.scene import Scene

ENTRY = "03126d"
FAULT = "src/relax/op/vision/nms.cc", "InferTypeAllClassNMS"
STEPS = ("importer", "runtime")


def holds(scene: Scene) -> bool:
    first = [node for each in scene.snapshots[0].functions.values() for node in each.walk()]
    return (
        "shape[0] mismatch to specified constant" in scene.failure.message
        and any(node.tag == "If" for node in first)
        and any(node.tag == "Op" and "all_class_non_max" in node.name for node in first)
    )
