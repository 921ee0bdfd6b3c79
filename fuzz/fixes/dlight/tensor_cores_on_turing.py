"""The tensor-core schedules never look at how much shared memory there is.

The one for float16 needs 72 KiB and the one for int8 66 KiB, and sm_75 has 64.
"""

from typing import Any

from fuzz.fixes.dlight._rules import declines

ENTRY = "814b83"
FAULT = "python/tvm/s_tir/dlight/gpu/matmul.py", "MatmulTensorization.apply"


@declines("gpu.matmul:MatmulTensorization.apply")
@declines("gpu.matmul:MatmulInt8Tensorization.apply")
def has_too_little(rule: Any, func: Any, target: Any, *_: Any) -> bool:
    return str(target.attrs.get("arch", "")) == "sm_75"
