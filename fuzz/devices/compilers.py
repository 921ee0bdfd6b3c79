"""Hands TVM's CUDA source to our own call of NVRTC, or to nvcc where TVM's switches ask for it."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any
from unittest import mock

import tvm
import tvm_ffi
from tvm.support import nvcc

from fuzz.devices.nvrtc import Nvrtc, Output, compile_source
from fuzz.tvm.nvrtc_hook import CALLBACK, ask_tvm
from triage.errors import BadInput, last_line

_MODE, _NO_RUNTIME = "TVM_CUDA_COMPILE_MODE", "TVM_COMPILE_FORCE_FALLBACK"
_EMPTY_KERNEL = 'extern "C" __global__ void nothing() {}'


def install(compiler: Nvrtc) -> None:
    def callback(code: str) -> bytearray:
        return _compiled(compiler, str(code), _uses_nvcc())

    tvm_ffi.register_global_func(CALLBACK, callback, override=True)


def divert(compiler: Nvrtc, is_building: Callable[[], bool]) -> None:
    """A script's own callback asks TVM for a cubin or a fatbin, and gets what the device loads."""
    real = nvcc.compile_cuda

    @functools.wraps(real)
    def diverted(*arguments: Any, **options: Any) -> Any:
        if not is_building():
            return real(*arguments, **options)
        given = inspect.signature(real).bind(*arguments, **options).arguments
        chosen = {"options": given["options"]} if given.get("options") else {}
        return _compiled(compiler, str(given["code"]), given.get("compiler") == "nvcc", **chosen)

    vars(diverted)["undiverted"], nvcc.compile_cuda = real, diverted


def _compiled(compiler: Nvrtc, code: str, by_nvcc: bool, **chosen: Any) -> bytearray:
    target = tvm.target.Target.current(allow_none=True)
    arch = str(target.attrs.get("arch", "")) if target else ""
    mode = {_MODE: "nvcc" if by_nvcc else "nvrtc"} if by_nvcc != _uses_nvcc() else {}
    own = getattr(nvcc.compile_cuda, "undiverted", nvcc.compile_cuda)
    with mock.patch.dict(os.environ, mode), mock.patch.object(nvcc, "compile_cuda", own):
        try:
            # A script may have set them since the sandbox began.
            require_usable_switches()
        except BadInput as error:
            compiler.refusal = error
            raise
        if not by_nvcc:
            return bytearray(compiler.compile(code, arch, functools.partial(ask_tvm, **chosen)))
        compiler.sources.append(code)
        return bytearray(compiler.taken(_by_nvcc(code, arch or compiler.arch, **chosen)))


def switches() -> tuple[str, ...]:
    """TVM's own environment variables for compiling CUDA, where they depart from the usual."""
    prefixes = "TVM_CUDA_", "TVM_KERNEL_", _NO_RUNTIME
    given = {f"{name}={value}" for name, value in os.environ.items() if name.startswith(prefixes)}
    return tuple(sorted(given - {f"{_MODE}=nvrtc"}))


def require_usable_switches() -> None:
    """Or else every kernel would look like TVM's bug."""
    if (given := switches()) and (why := _obstacle(given)):
        raise BadInput(f"cannot compile with {' and '.join(given)}: {why.rstrip('.')}.")


@functools.cache
def _obstacle(switches: tuple[str, ...]) -> str:
    if os.environ.get(_NO_RUNTIME):
        return "TVM then makes no kernel that can run"
    try:
        if _uses_nvcc():
            output = _by_nvcc(_EMPTY_KERNEL, "sm_80")
        else:
            output = compile_source(*ask_tvm(_EMPTY_KERNEL, "sm_80"))
    except (OSError, ValueError) as error:
        return str(error)
    return last_line(output.failure or "")


def _uses_nvcc() -> bool:
    return os.environ.get(_MODE, "").lower() == "nvcc"


def _by_nvcc(code: str, arch: str, **chosen: Any) -> Output:
    try:
        with tvm.target.Target({"kind": "cuda", "arch": arch}):
            forms = ("ptx", "cubin")
            made = [nvcc.compile_cuda(code, form, compiler="nvcc", **chosen) for form in forms]
    except RuntimeError as error:
        return Output(failure=str(error).rpartition("Compilation error:")[2], refused=True)
    return Output(bytes(made[0]), bytes(made[1]))
