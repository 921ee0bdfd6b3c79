"""The quick route through TVM: the same passes and kernels, without two costs that test little."""

import contextlib
import functools
import importlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest import mock

import tvm
import tvm_ffi
from tvm import s_tir

# `tvm.tirx.build` is also the name of a function.
_BUILD = importlib.import_module("tvm.tirx.build")


def terse_schedule_errors() -> contextlib.AbstractContextManager[Any]:
    """dlight tries many steps that fail. To describe them takes a sixth of a compile."""
    terse = functools.partialmethod(s_tir.Schedule.__init__, error_render_level="none")
    return mock.patch.object(s_tir.Schedule, "__init__", terse)


@contextlib.contextmanager
def unoptimised_host_code() -> Iterator[None]:
    """Links the code that launches the kernels, since TVM's JIT optimises whatever it is told."""
    to_runtime, generate = _BUILD.tir_to_runtime, _BUILD.codegen_build

    def linked(mod: Any, target: Any) -> Any:
        if target.kind.name != "llvm":
            return generate(mod, target)
        code = generate(mod, tvm.target.Target(json.loads(str(target)) | {"opt-level": 0}))
        with tempfile.TemporaryDirectory() as folder:
            code.write_to_file(f"{folder}/host.o")
            subprocess.run(["ld", "-shared", "-o", "host.so", "host.o"], cwd=folder, check=True)
            return tvm_ffi.load_module(f"{folder}/host.so", keep_module_alive=False)

    def with_linked_host(host: Any, by_target: dict[Any, Any], *rest: Any) -> Any:
        # With no kernel, the host does the program's own work, as when constants are folded.
        with mock.patch.object(_BUILD, "codegen_build", linked if by_target else generate):
            return to_runtime(host, by_target, *rest)

    with mock.patch.object(_BUILD, "tir_to_runtime", with_linked_host):
        yield
