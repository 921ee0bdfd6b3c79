"""The code generator reinterprets a value through its address, which a float literal lacks.

The emulation of bfloat16 on sm_75 does that to a constant, such as a reduction's first value.
"""

import re

from fuzz.fixes.kit import edit_cuda

ENTRY = "928ddb"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::VisitExpr_(CallNode)"

_LITERAL = r"-?(?:0x[0-9a-f.]+p[-+]\d+f/\*[^*]*\*/|CUDART_(?:INF|NAN)_F)"
_REINTERPRETED = re.compile(rf"\(\*\((u?int) \*\)\(&\(({_LITERAL})\)\)\)")


@edit_cuda
def by_intrinsic(source: str) -> str:
    return _REINTERPRETED.sub(r"__float_as_\1(\2)", source)
