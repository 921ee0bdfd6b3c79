"""RewriteCUDAGraph infers the type of a view again, after its missing dtype has become a variable.

The view then has no dtype, and the kernel that reads it is refused.
"""

from fuzz.fixes.scene import Scene

ENTRY = "4bdcb2"
FAULT = "src/relax/op/memory/view.cc", "InferTypeView"
STEPS = ("RewriteCUDAGraph",)


def holds(scene: Scene) -> bool:
    views = (each for each in scene.nodes("Call") if each.op.tag == "Op")
    return "type mismatch" in scene.failure.message and any(
        each.op.name == "relax.memory.view" and each.args[2].tag == "Var" for each in views
    )
