"""Hands TVM's CUDA source to our own call of NVRTC."""

import contextlib
from collections.abc import Callable, Iterator
from unittest import mock

import tvm
import tvm_ffi
from cuda.bindings import nvrtc
from tvm.support import nvcc

_CALLBACK = "tvm_callback_cuda_compile"
AskTvm = Callable[[str, str], tuple[str, list[str]]]


def install(compile_kernels: Callable[[str, str, AskTvm], bytes]) -> None:
    """`compile_kernels` gets the source, the target's architecture if any, and `_ask_tvm`."""

    def callback(code: str) -> bytearray:
        target = tvm.target.Target.current(allow_none=True)
        arch = str(target.attrs.get("arch", "")) if target else ""
        return bytearray(compile_kernels(str(code), arch, _ask_tvm))

    tvm_ffi.register_global_func(_CALLBACK, callback, override=True)


@contextlib.contextmanager
def collecting() -> Iterator[list[str]]:
    """Inside it, each CUDA source is only added to the list."""
    sources, usual = list[str](), tvm_ffi.get_global_func(_CALLBACK)

    def callback(code: str) -> bytearray:
        sources.append(str(code))
        return bytearray(b"//")

    tvm_ffi.register_global_func(_CALLBACK, callback, override=True)
    try:
        yield sources
    finally:
        tvm_ffi.register_global_func(_CALLBACK, usual, override=True)


class _Request(Exception):
    """Stops TVM's compile at the point where it has said what it wants."""


def _ask_tvm(code: str, arch: str) -> tuple[str, list[str]]:
    """The text and the options that this release of TVM gives NVRTC. It has no API for them."""
    texts = []

    def create(text: bytes, *_: object) -> tuple[object, None]:
        texts.append(text.decode())
        return nvrtc.nvrtcResult.NVRTC_SUCCESS, None

    def stop(_: object, __: int, options: list[bytes]) -> None:
        raise _Request(*(option.decode() for option in options))

    try:
        with mock.patch.multiple(nvrtc, nvrtcCreateProgram=create, nvrtcCompileProgram=stop):
            nvcc.compile_cuda(code, target_format="cubin", arch=arch, compiler="nvrtc")
    except _Request as request:
        return texts[0], list(request.args)
    raise RuntimeError("this TVM does not compile CUDA through cuda-bindings' NVRTC")
