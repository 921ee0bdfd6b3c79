"""The least int32 is printed as -2147483648, which C++ reads as the negation of a long.

What is computed from it is then a long too, and `max` of that and an int is ambiguous.
"""

import re

from fuzz.fixes.kit import edit_cuda

ENTRY = "a79df9"
FAULT = "src/target/source/codegen_c.cc", "PrintConst"

# It does no harm where it is converted at once, by an assignment or a cast.
_LEAST = re.compile(r"(?<! = )(?<![\w)])-2147483648(?![\w.])")


@edit_cuda
def as_a_difference(source: str) -> str:
    return _LEAST.sub("(-2147483647 - 1)", source)
