"""Runs small CUDA kernels through the real NVRTC and then the simulator."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from fuzz.devices import toolkit
from fuzz.devices.gpu import cards
from fuzz.devices.nvrtc import compile_source
from oracles.simulator.gpu import Function, Gpu, Module


@functools.cache
def _ptx(source: str, arch: str) -> str:
    options = [f"-arch={arch}", "--use_fast_math", "-lineinfo", "-default-device"]
    source = source.replace("KERNEL", 'extern "C" __global__ void k')
    output = compile_source(source, [*options, f"-I{toolkit.headers()}"])
    assert output.failure is None, output.failure
    return output.ptx.decode()


def _run(
    source: str,
    *arguments: Any,
    grid: tuple[int, ...] = (1,),
    block: tuple[int, ...] = (64,),
    shared: int = 0,
    opt_in: bool = False,
    arch: str = "sm_80",
    blank: bool = False,
    steps: int | None = None,
) -> Any:
    """Launches `KERNEL(...)` and returns its first argument, left unwritten at first if `blank`."""
    gpu = Gpu(arch)
    gpu.machine.steps_left = steps or gpu.machine.steps_left
    function = Function(Module(_ptx(source, arch)), "k")
    packed: list[bytes] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            address = gpu.allocate(argument.nbytes)
            if packed or not blank:
                gpu.write(address, argument.tobytes())
            argument = np.uint64(address)
        packed.append(argument.tobytes())
    if opt_in:
        gpu.allow_dynamic_shared(function, shared)
    (gx, gy, gz, *_), (bx, by, bz, *_) = (*grid, 1, 1), (*block, 1, 1)
    gpu.launch(function, (gx, gy, gz), (bx, by, bz), shared, packed)
    out = arguments[0]
    data = gpu.read(int.from_bytes(packed[0], "little"), out.nbytes)
    return np.frombuffer(data, out.dtype).reshape(out.shape)


@pytest.fixture
def ptx() -> Callable[[str, str], str]:
    return _ptx


@pytest.fixture
def run() -> Callable[..., Any]:
    return _run


@pytest.fixture(params=["simulator", pytest.param("card", marks=pytest.mark.gpu)])
def run_anywhere(request: pytest.FixtureRequest, tmp_path: Path) -> Callable[..., Any]:
    """Like `run`. Under `-m gpu` a card runs the same PTX too, and must give the same bits."""
    if request.param == "simulator":
        return _run
    cupy = pytest.importorskip("cupy", reason="needs an NVIDIA GPU and cupy")
    if not cards.survey().cards:
        pytest.skip("needs an NVIDIA GPU")

    def compare(source: str, *arrays: Any, block: tuple[int, ...], arch: str = "sm_80") -> Any:
        if int(cupy.cuda.Device().compute_capability) < int(arch.removeprefix("sm_")):
            pytest.skip(f"needs {arch} or later")
        (path := tmp_path / "k.ptx").write_text(_ptx(source, arch))
        buffers = [cupy.asarray(np.frombuffer(array.tobytes(), np.uint8)) for array in arrays]
        cupy.RawModule(path=str(path)).get_function("k")((1,), block, tuple(buffers))
        simulated = _run(source, *arrays, block=block, arch=arch)
        assert buffers[0].get().tobytes() == simulated.tobytes()
        return simulated

    return compare
