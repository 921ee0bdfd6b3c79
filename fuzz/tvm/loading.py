"""Loads the device and then TVM, in the order that they need."""

import gc
import importlib
import inspect
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuzz.devices.device import CudaDevice
from fuzz.sandbox.messages import Start

if TYPE_CHECKING:
    from fuzz.sandbox.harness import Bench

# Loaded before forking, so that no worker pays for them.
_PRELOADED = ("tvm.relax.frontend.onnx", "tvm.topi.gpu", "generators.families")


def load_bench(start: Start) -> "Bench":
    workdir = Path(start.workdir)
    warnings.simplefilter("ignore")
    _speed_up_inspect()
    if start.overlay:
        sys.path.insert(0, start.overlay)
    device = _load_device(start)

    for name in ("tvm_ffi", "tvm"):
        loaded = importlib.import_module(name).__file__ or ""
        if start.overlay and not loaded.startswith(start.overlay):
            raise RuntimeError(f"{name} came from {loaded}, not from the TVM that was asked for")
    for name in _PRELOADED:
        importlib.import_module(name)
    from fuzz.sandbox.harness import Bench

    bench = Bench(device, workdir)
    bench.warm_up()
    # The collector would otherwise touch, and so copy, every page in each fork.
    gc.freeze()
    return bench


def _speed_up_inspect() -> None:
    """TVMScript inspects the whole stack for each function that it parses.

    For each frame that has no file, `inspect` searches every loaded module in vain, which is
    three quarters of the time that it takes to parse a kernel or to load the tensor intrinsics.
    """
    search = inspect.getmodule

    def getmodule(thing: Any, filename: str | None = None) -> Any:
        has_no_file = (filename or "").startswith("<") and not hasattr(thing, "__module__")
        return None if has_no_file else search(thing, filename)

    inspect.getmodule = getmodule  # type: ignore[assignment]


def _load_device(start: Start) -> CudaDevice:
    from fuzz.devices import gpu, sim

    if start.device == "sim":
        return sim.SimDevice(Path(start.workdir))
    return gpu.GpuDevice(Path(start.workdir), instrumented=start.instrumented)
