"""TVM compiles with fast math, which divides by multiplying with an inverse that may be flushed.

So an infinity over a float32 beyond 2**126 is NaN, where llvm gives the infinity.
"""

import numpy as np

from fuzz.fixes.scene import Scene

ENTRY = "96934e"
FAULT = "python/tvm/support/nvcc.py", "_compile_cuda_nvrtc"
STEPS = ("code generation",)


def holds(scene: Scene) -> bool:
    mismatch = scene.failure.mismatch
    values = np.abs(
        np.concatenate([[0], *(t.array().ravel() for t in scene.case.inputs)], dtype=float)
    )
    return (
        mismatch is not None
        and all(each.actual == "nan" and "inf" in each.expected for each in mismatch.first)
        and any(scene.nodes("Div"))
        and bool((np.isfinite(values) & (values > 2.0**126)).any())
    )
