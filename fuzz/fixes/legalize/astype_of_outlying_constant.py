"""astype of a scalar constant is folded through a Python number.

numpy refuses one that does not fit the new type. A tensor with the same value wraps around.
"""

from typing import Any

import numpy as np
import tvm
from tvm import topi

from fuzz.fixes.kit import around_rule

ENTRY = "fce608"
FAULT = "python/tvm/relax/transform/legalize_ops/datatype.py", "_astype"


def does_not_fit(builder: Any, call: Any) -> bool:
    given, dtype = call.args[0], str(call.attrs.dtype)
    is_scalar = isinstance(given, tvm.ir.GenericConst) and given.ty.ndim == 0
    if not (is_scalar and "int" in dtype and hasattr(np, dtype)):
        return False
    return not np.iinfo(dtype).min <= given.value.numpy().item() <= np.iinfo(dtype).max


@around_rule("relax.astype", "FLegalize", when=does_not_fit)
def as_a_tensor(legalize: Any, builder: Any, call: Any) -> Any:
    return builder.call_te(topi.cast, call.args[0], call.attrs.dtype)
