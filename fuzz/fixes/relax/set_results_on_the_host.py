"""nonzero and unique are computed by numpy, and their results stay on the host.

A GPU kernel that reads one refuses it. ONNX Compress meets this, and so does Squeeze with axes
that are computed at run time.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import around_global

ENTRY = "20be76"
FAULT = "python/tvm/relax/op/set.py", "numpy_nonzero"


def _is_on_a_device(x: Any, *_: Any) -> bool:
    return bool(x.device != tvm.cpu())


@around_global("relax.run.nonzero", when=_is_on_a_device)
@around_global("relax.run.unique", when=_is_on_a_device)
def copied_back(usual: Any, x: Any, *options: Any) -> Any:
    def copy(result: Any) -> Any:
        return tvm.runtime.tensor(result.numpy(), x.device)

    results = usual(x, *options)
    return copy(results) if hasattr(results, "numpy") else tuple(map(copy, results))
