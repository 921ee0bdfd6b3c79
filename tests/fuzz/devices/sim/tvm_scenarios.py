"""Drives real TVM on the stand-in, and prints what happened as JSON. Run by test_tvm.py."""

import ctypes
import json
import os
import resource
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fuzz.devices.nvrtc import Nvrtc
from fuzz.devices.sim import SimDevice

WORKDIR = Path(sys.argv[1])
device = SimDevice(WORKDIR)
compiler = Nvrtc(WORKDIR, for_simulator=True)

import tvm  # noqa: E402
from tvm import relax  # noqa: E402

from fuzz.devices import compilers  # noqa: E402

compilers.install(compiler)

X = np.random.default_rng(0).integers(-4, 5, (6, 40)).astype("float32")


def case(
    build: Callable[[Any], Any], expected: Any, edit: tuple[str, str] = ("", "")
) -> dict[str, Any]:
    device.begin("sm_86")
    compiler.begin("sm_86", line_info=True)
    tvm.register_global_func(
        "tvm_callback_cuda_postproc", lambda code, _: code.replace(*edit), override=True
    )
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType(X.shape, "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(build(x)))
    try:
        executable = tvm.compile(builder.get(), "cuda")
        machine = relax.VirtualMachine(executable, tvm.cuda(), memory_cfg="naive")
        result = machine["main"](tvm.runtime.tensor(X, tvm.cuda())).numpy()
    except Exception as error:
        return {
            "raised": str(error),
            "fault": vars(device.error) if device.error else None,
            "refusal": compiler.error,
            "source": compiler.sources[0].splitlines(),
        }
    return {
        "right": bool(np.allclose(result, expected, rtol=1e-5)) and device.error is None,
        "launches": device.launches,
    }


def in_child(action: Callable[[], object]) -> int:
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        os._exit(0 if action() else 1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def follow_device_pointer() -> bytes:
    tensor = tvm.runtime.tensor(X, tvm.cuda())
    return ctypes.string_at(tensor.data_ptr(), 4)


def workspace_bounds() -> list[str]:
    """What a copy to the host says of a fresh workspace of 8 bytes, and of one byte more."""
    process, pointer, size = ctypes.CDLL(None), ctypes.c_void_p, ctypes.c_size_t
    runtime = ctypes.CDLL(str(Path(tvm.__file__).parent / "lib" / "libtvm_runtime.so"))
    runtime.TVMBackendAllocWorkspace.restype = pointer
    host, faults = ctypes.create_string_buffer(9), []
    for count in (8, 9):
        device.begin("sm_86")
        workspace = pointer(runtime.TVMBackendAllocWorkspace(2, 0, size(8), 0, 8))
        process.cudaMemcpyAsync(host, workspace, size(count), 2, None)
        process.cudaMemcpyAsync(workspace, host, size(8), 1, None)
        runtime.TVMBackendFreeWorkspace(2, 0, workspace)
        faults.append(str(device.error))
    return faults


def with_a_full_disk() -> bool:
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    shutil.rmtree(WORKDIR / "headers")
    return bool(case(relax.op.sign, np.sign(X))["right"])


def after_a_torn_header() -> dict[str, Any]:
    for header in WORKDIR.rglob("*.pch"):
        os.truncate(header, header.stat().st_size // 2)
        (header.parent / "sound").unlink()
    return case(relax.op.abs, abs(X))


R = relax.op
TOO_MUCH_SHARED = "__shared__ volatile int s[20000]; s[threadIdx.x] = 1;"
softmax = np.exp(X) / np.exp(X).sum(1, keepdims=True)
report = {
    "overrun": case(R.negative, -X, ("< 240", "< 241")),
    "negative": case(R.negative, -X),
    "refused": case(R.negative, -X, ("< 240", "< nonsense")),
    "over a limit": case(R.negative, -X, ("  if (", TOO_MUCH_SHARED + "if (")),
    "missing header": case(R.negative, -X, ("#ifdef _WIN32", "#include <absent.h>\n#if 0")),
    "softmax": case(R.nn.softmax, softmax),
    "matmul": case(lambda x: R.matmul(x, R.permute_dims(x)), X @ X.T),
    "sort": case(R.sort, np.sort(X)),
    "cumsum": case(lambda x: R.cumsum(x, 1), X.cumsum(1)),
    "forked": in_child(lambda: case(R.square, X * X)["right"]),
    "followed": in_child(follow_device_pointer),
    "workspace": workspace_bounds(),
    "torn header": after_a_torn_header(),
    "full disk": in_child(with_a_full_disk),
    "version": tvm.cuda().compute_version,
}
print(json.dumps(report))
