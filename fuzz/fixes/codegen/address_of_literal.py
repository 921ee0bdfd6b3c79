"""The code generator reinterprets a value through its address, which a literal lacks.

The emulation of bfloat16 on sm_75 does that to a constant, such as a reduction's first value.
"""

import re

from fuzz.fixes.kit import edit_cuda

ENTRY = "928ddb"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::VisitExpr_(CallNode)"

_FLOAT = r"0x[0-9a-f.]+p[-+]\d+f?/\*[^*]*\*/|CUDART_(?:INF|NAN)(?:_F)?"
_LITERAL = rf"-?(?:{_FLOAT}|\d+U?|\(-2147483647 - 1\))"
_REINTERPRETED = re.compile(rf"\*\((\w+) \*\)\(&\(({_LITERAL})\)\)")


@edit_cuda
def through_a_variable(source: str) -> str:
    return _REINTERPRETED.sub(r"([] { auto held = \2; return *(\1 *)&held; }())", source)
