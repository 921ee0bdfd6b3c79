"""Without an axis, unique gives its inverse indices in the input's shape, as numpy 2 does.

Its type says that they have one axis, and so does ONNX.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import around_global

ENTRY = "db2cc9"
FAULT = "python/tvm/relax/op/set.py", "numpy_unique"


def _is_shaped(x: Any, _: Any, index: Any, inverse: Any, counts: Any, axis: Any = None) -> bool:
    return bool(inverse) and axis is None and len(x.shape) != 1


@around_global("relax.run.unique", when=_is_shaped)
def flattened(usual: Any, x: Any, is_sorted: Any, has_index: Any, *options: Any) -> Any:
    results, place = list(usual(x, is_sorted, has_index, *options)), 2 if has_index else 1
    results[place] = tvm.runtime.tensor(results[place].numpy().ravel(), results[place].device)
    return tuple(results)
