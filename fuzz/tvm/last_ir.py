"""Looks at a compile's last IR, before NVRTC or LLVM has been given anything."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from fuzz.tvm import nvrtc_hook

# `tvm.tirx.build` is also the name of a function.
_TIR = importlib.import_module("tvm.tirx.build")


@contextlib.contextmanager
def watching_last_ir(look: Callable[[str], None]) -> Iterator[None]:
    """`look` gets its CUDA source. It may raise, to end the compile.

    It is not called if there is no kernel, or if this TVM lacks the functions that are watched.
    """

    def to_runtime(host: Any, by_target: dict[Any, Any], *rest: Any) -> Any:
        with nvrtc_hook.collecting() as sources:
            for target, mod in by_target.items():
                _TIR.codegen_build(mod, target)
        if sources:
            look("".join(sources))
        return watched["tir_to_runtime"](host, by_target, *rest)

    watched = dict(vars(_TIR))
    if not {"tir_to_runtime", "codegen_build"} <= watched.keys():
        yield
        return
    with mock.patch.object(_TIR, "tir_to_runtime", to_runtime):
        yield
