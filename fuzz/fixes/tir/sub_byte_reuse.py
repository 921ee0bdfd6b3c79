"""Storage that a sub-byte buffer shares with one of another dtype is not rounded up to whole words.

The kernel moves sub-byte elements a word at a time, so it overruns that storage.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.codegen._enlarging import with_enlarged_buffers
from fuzz.fixes.codegen._kernels import ELEMENTS_IN_WORD, all_of, calls
from fuzz.fixes.kit import after_pass

ENTRY = "cf6233"
FAULT = "src/tirx/transform/storage_rewrite.cc", "StoragePlanRewriter::PrepareNewAlloc"


@after_pass("tvm.tirx.transform:StorageRewrite")
def in_whole_words(func: Any) -> Any:
    sizes = {}
    for view in all_of(func.body, tirx.DeclBuffer):
        if str(view.buffer.dtype) not in ELEMENTS_IN_WORD or not calls(
            view.data, "tirx.buffer_data"
        ):
            continue
        (storage,) = view.data.args
        dtype, size = tvm.DataType(str(storage.dtype)), storage.shape[0]
        count = 32 // (dtype.bits * dtype.lanes)
        if dtype.bits >= 8 and count and isinstance(size, tirx.IntImm) and size.value % count:
            sizes[storage] = size.value + -size.value % count
    return with_enlarged_buffers(func, sizes)
