"""Looks at a compile's last IR, before NVRTC or LLVM has been given anything."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from fuzz.tvm import nvrtc_hook
from fuzz.tvm.mirror import Mirror
from oracles.interpreter.ir import Functions

# `tvm.tirx.build` is also the name of a function.
_TIR, _RELAX = map(importlib.import_module, ("tvm.tirx.build", "tvm.relax.vm_build"))


@contextlib.contextmanager
def watching_last_ir(look: Callable[[Functions, str], None]) -> Iterator[None]:
    """`look` gets the functions and their CUDA source. It may raise, to end the compile.

    It is not called if there is no kernel, or if this TVM lacks the functions that are watched.
    """
    mirror, functions = Mirror(), Functions()

    def to_bytecode(builder: Any, mod: Any, *rest: Any) -> Any:
        functions.update(mirror.functions(mod, {}))
        return watched["_vmcodegen"](builder, mod, *rest)

    def to_runtime(host: Any, by_target: dict[Any, Any], *rest: Any) -> Any:
        with nvrtc_hook.collecting() as sources:
            for target, mod in by_target.items():
                _TIR.codegen_build(mod, target)
        if sources:
            for mod in (host, *by_target.values()):
                functions.update(mirror.functions(mod, {}))
            look(functions, "".join(sources))
        return watched["tir_to_runtime"](host, by_target, *rest)

    watched = vars(_TIR) | vars(_RELAX)
    if not {"_vmcodegen", "tir_to_runtime", "codegen_build"} <= watched.keys():
        yield
        return
    with (
        mock.patch.object(_RELAX, "_vmcodegen", to_bytecode),
        mock.patch.object(_TIR, "tir_to_runtime", to_runtime),
    ):
        yield
