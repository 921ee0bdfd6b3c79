"""The PyTorch importer's unbind counts its results by an extent, which may be symbolic.

It then fails with an AttributeError, and does not say that this is not supported.
"""

from fuzz.fixes.scene import Scene

ENTRY = "511a87"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._unbind"
STEPS = ("torch importer",)


def holds(scene: Scene) -> bool:
    is_symbolic = any(any(each.symbols) for each in scene.case.inputs)
    lacks_a_value = "has no attribute 'value'" in scene.failure.message
    return is_symbolic and lacks_a_value and "in _unbind\n" in scene.failure.traceback
