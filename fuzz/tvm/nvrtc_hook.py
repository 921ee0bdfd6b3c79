"""Stands between TVM and NVRTC."""

import contextlib
from collections.abc import Iterator
from unittest import mock

import tvm_ffi
from cuda.bindings import nvrtc
from tvm.support import nvcc

CALLBACK = "tvm_callback_cuda_compile"
_TVMS_OWN = tvm_ffi.get_global_func(CALLBACK)


@contextlib.contextmanager
def collecting() -> Iterator[list[str]]:
    """Inside it, each CUDA source is only added to the list."""
    sources, usual = list[str](), tvm_ffi.get_global_func(CALLBACK)

    def callback(code: str) -> bytearray:
        sources.append(str(code))
        return bytearray(b"//")

    tvm_ffi.register_global_func(CALLBACK, callback, override=True)
    try:
        yield sources
    finally:
        tvm_ffi.register_global_func(CALLBACK, usual, override=True)


class _Request(Exception):
    """Stops TVM's compile at the point where it has said what it wants."""


def ask_tvm(code: str, arch: str, **chosen: object) -> tuple[str, list[str]]:
    """The text and the options that this release of TVM gives NVRTC. It has no API for them.

    `chosen` are arguments for its `compile_cuda`.
    """
    texts, given = list[str](), list[str]()

    def create(text: bytes, *_: object) -> tuple[object, None]:
        texts.append(text.decode())
        return nvrtc.nvrtcResult.NVRTC_SUCCESS, None

    def stop(_: object, __: int, options: list[bytes]) -> None:
        given.extend(option.decode() for option in options)
        raise _Request

    def until_stopped(*arguments: object, **options: object) -> bytearray:
        with contextlib.suppress(_Request):
            compile_cuda(*arguments, **{"arch": arch} | options | chosen)
        return bytearray()

    compile_cuda = nvcc.compile_cuda
    with (
        mock.patch.multiple(nvrtc, nvrtcCreateProgram=create, nvrtcCompileProgram=stop),
        mock.patch.object(nvcc, "compile_cuda", until_stopped),
    ):
        _TVMS_OWN(code)
    if not given:
        raise RuntimeError("this TVM does not compile CUDA through cuda-bindings' NVRTC")
    return texts[0], given
