"""TVM always compiles with fast math, under which `powf(x, y)` is `exp2(y * log2(x))`.

So a negative base gives NaN even with a whole exponent, and so does 0 to the power of 0. That
breaks every exported LayerNorm and GELU that squares or cubes with Pow.
"""

import re

from fuzz.fixes.kit import edit_cuda

ENTRY = "488bcd"
FAULT = "python/tvm/support/nvcc.py", "_compile_cuda_nvrtc"

# `hpow` is TVM's wrapper of `powf` for float16 and bfloat16.
_CALL = re.compile(r"\b(?:powf|__powf|hpow)\(")
_FIRST_KERNEL = 'extern "C" __global__'
_SIGNED_POW = """
template <typename T>
__device__ inline T tvm_signed_pow(T base, T exponent) {
  float x = (float)base, y = (float)exponent;
  float size = y == 0.0f || fabsf(x) == 1.0f ? 1.0f : powf(fabsf(x), y);
  if (y != truncf(y)) return (T)(x < 0.0f && !isinf(x) ? __int_as_float(0x7fffffff) : size);
  bool is_odd = 0.5f * y != truncf(0.5f * y);
  return (T)(is_odd ? copysignf(size, x) : size);
}
"""


@edit_cuda
def with_the_sign_apart(source: str) -> str:
    header, mark, kernels = source.partition(_FIRST_KERNEL)
    kernels, count = _CALL.subn("tvm_signed_pow(", kernels)
    return header + _SIGNED_POW + mark + kernels if count else source
