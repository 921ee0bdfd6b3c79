"""`wgmma.noop_barrier` asks its register for a `dtype`, which expressions no longer have."""

from typing import Any

from fuzz.fixes.kit import around_global

ENTRY = "8bfcaf"
FAULT = ("python/tvm/backend/cuda/cpp/asm.py", "codegen_cuda_wgmma_noop_barrier")


@around_global(
    "tirx.intrinsics.cuda.get_codegen", when=lambda name: name.endswith("wgmma_noop_barrier")
)
def by_its_type(get_codegen: Any, name: str) -> Any:
    def generate(arguments: Any) -> Any:
        return get_codegen(f"tirx.cuda_wgmma_noop_barrier_{arguments[0].ty.dtype}")(arguments)

    return generate
