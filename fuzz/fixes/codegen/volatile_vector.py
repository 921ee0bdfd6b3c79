"""A vector in volatile memory is printed as a volatile struct, which C++ cannot copy.

A reduction across threads makes its buffer volatile. Once shared buffers are merged, so are all the
others, and a vectorised copy to one of them does not compile.
"""

import re

from fuzz.fixes.kit import edit_cuda

ENTRY = "246eff"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::GetBufferRef"

_POINTER = re.compile(r"\(volatile ((float|double|u?(char|short|int|longlong))[234])\*\)")


@edit_cuda
def as_a_plain_vector(source: str) -> str:
    return _POINTER.sub(r"(\1*)", source)
