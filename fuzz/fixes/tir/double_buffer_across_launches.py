"""InjectDoubleBuffer takes the nearest loop around a double buffer, even one that launches kernels.

It then allocates and fills the shared buffer on the host, where the threads' indices do not exist.
"""

from fuzz.fixes.scene import Scene

ENTRY = "47b66e"
FAULT = "src/s_tir/transform/inject_double_buffer.cc", "DoubleBufferInjector::MakeProducer"
STEPS = ("MakePackedAPI",)


def holds(scene: Scene) -> bool:
    is_injected = any(each.attr_key == "double_buffer_write" for each in scene.nodes("AttrStmt"))
    return is_injected and any(
        node.tag == "AllocBuffer" and "shared" in node.buffer.ty.storage_scope
        for function in scene.before.values()
        if not any(
            each.tag == "AttrStmt" and each.attr_key == "thread_extent" for each in function.walk()
        )
        for node in function.walk()
    )
