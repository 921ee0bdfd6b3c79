"""The simulated device: TVM's own CUDA runtime on a stand-in for the driver."""

import atexit
import contextlib
import ctypes
import gc
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

from fuzz import native
from fuzz.devices import toolkit
from fuzz.devices.nvrtc import read_image
from fuzz.devices.sim.graphs import Graphs
from oracles.simulator import gpu
from oracles.simulator.dry import DryGpu
from oracles.simulator.faults import Unmodelled
from oracles.simulator.memory import MAX_HEAP_BYTES
from oracles.simulator.tensor_maps import TensorMap

_SOURCE = Path(__file__).with_name("driver.c")
_SONAME = "-Wl,-soname,libcuda.so.1"
_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, *[ctypes.c_size_t] * 4)
# A CUDA build of PyTorch would take the stand-in for a card, and call what it lacks.
_HIDDEN_FROM_TORCH = {"CUDA_VISIBLE_DEVICES": "", "PYTORCH_NVML_BASED_CUDA_CHECK": "1"}

# Numbers from CUDA's headers.
_LAUNCH_FAILED = 719
_HOST_TO_DEVICE, _DEVICE_TO_HOST, _DEVICE_TO_DEVICE = 1, 2, 3
_MAX_DYNAMIC_SHARED, _LARGE_CLUSTERS_ALLOWED, _CLUSTER_DIMENSION = 8, 14, 4


class _LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int), ("padding", ctypes.c_int), ("value", ctypes.c_uint * 16))


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_LaunchAttribute)),
        ("attribute_count", ctypes.c_uint),
    )


def _give(out: int, value: int) -> None:
    ctypes.c_size_t.from_address(out).value = value


class SimDevice:
    scale: ClassVar[int] = 1
    checks: ClassVar[tuple[str, ...]] = ("launch limits", "memory accesses", "races")
    runs_ptx: ClassVar[bool] = True
    # Far above what a case needs, and low enough that a runaway compile does not take the machine.
    memory_limit: ClassVar[int | None] = 8 * 2**30
    name, card_arch, cupy, is_spent = "PTX simulator", "", None, False

    def __init__(self, workdir: Path, *, instrumented: bool = False) -> None:
        self.error: Exception | None = None
        self.gpu = gpu.Gpu()
        self._handles = itertools.count(1)
        self._modules: dict[int, gpu.Module] = {}
        self._functions: dict[int, gpu.Function] = {}
        self._workspaces: set[int] = set()
        self._graphs = Graphs(self._free)
        self._calls: dict[bytes, Callable[..., None]] = {
            b"allocate": self._allocate,
            b"workspace": self._workspace,
            b"free": self._free,
            b"copy": self._copy,
            b"attribute": self._attribute,
            b"load": self._load,
            b"unload": self._unload,
            b"function": self._function,
            b"configure": self._configure,
            b"launch": self._launch,
            b"tensor map": self._tensor_map,
            b"begin capture": lambda *_: self._graphs.begin(),
            b"end capture": lambda out, *_: _give(out, self._graphs.end()),
            b"launch graph": lambda handle, *_: self._graphs.launch(handle),
            b"destroy graph": lambda handle, *_: self._graphs.destroy(handle),
            b"unmodelled": self._unmodelled,
        }
        os.environ.update(_HIDDEN_FROM_TORCH)
        # First, so that its symbols come before those of the real libcudart.
        self._driver = ctypes.CDLL(
            str(native.library(_SOURCE, workdir, _SONAME)), ctypes.RTLD_GLOBAL
        )
        self._callback = _Callback(self._dispatch)
        self._driver.standin_attach(self._callback)
        atexit.register(self._detach)
        toolkit.prepare(workdir)

    @staticmethod
    def sandbox_variables() -> list[dict[str, str]]:
        return [{}]

    @staticmethod
    def default_jobs(cores: int) -> int:
        return cores

    def begin(self, arch: str) -> None:
        """Starts a case on a device of this architecture."""
        self.error = self._graphs.capture = None
        self.gpu.begin(arch)
        # A function that fails does not free its workspaces.
        while self._workspaces:
            self.gpu.free(self._workspaces.pop())

    @property
    def launches(self) -> int:
        return self.gpu.launches

    @contextlib.contextmanager
    def dry(self) -> Iterator[DryGpu]:
        """Meanwhile it only checks launch limits. What is allocated then is of no use later."""
        real, error, self.error = self.gpu, self.error, None
        self.gpu = dry = DryGpu(real)
        try:
            yield dry
        finally:
            self.gpu, self.error = real, error

    def _detach(self) -> None:
        self._driver.standin_attach(None)

    def _dispatch(self, call: bytes, *arguments: int) -> int:
        try:
            self._calls[call](*arguments)
        # ctypes would print whatever escapes, and leave TVM an arbitrary status.
        except BaseException as error:
            if self.error is None:
                self.error = error if isinstance(error, Exception) else RuntimeError(repr(error))
            self._driver.standin_set_message(f"{type(error).__name__}: {error}".encode())
            return _LAUNCH_FAILED
        return 0

    def _allocate(self, out: int, size: int, *_: int) -> None:
        self._graphs.refuse("an allocation")
        # Tensors that only the garbage collector frees must not count against a case.
        if self.gpu.machine.heap.used + size > MAX_HEAP_BYTES // 2:
            gc.collect()
        _give(out, self.gpu.allocate(size))

    def _workspace(self, out: int, size: int, *_: int) -> None:
        # TVM takes a null workspace for a failure, even if it is empty.
        address = self.gpu.allocate(size or 1)
        self._workspaces.add(address)
        _give(out, address)

    def _free(self, address: int, *_: int) -> None:
        if self._graphs.capture and address in self._workspaces:
            self._graphs.capture.workspaces.append(address)
        else:
            self.gpu.free(address)
        self._workspaces.discard(address)

    def _copy(self, to: int, source: int, size: int, kind: int) -> None:
        if self._graphs.capture and kind != _DEVICE_TO_DEVICE:
            raise Unmodelled("a copy between host and device in a CUDA graph")
        if kind == _HOST_TO_DEVICE:
            self.gpu.write(to, ctypes.string_at(source, size))
        elif kind == _DEVICE_TO_HOST:
            ctypes.memmove(to, self.gpu.read(source, size), size)
        elif kind == _DEVICE_TO_DEVICE:
            self._graphs.do(lambda: self.gpu.copy(to, source, size))
        else:
            raise Unmodelled(f"a copy of kind {kind}")

    def _attribute(self, out: int, which: int, *_: int) -> None:
        architecture = self.gpu.architecture
        attributes = {
            1: gpu.MAX_THREADS,
            **dict(enumerate(gpu.MAX_BLOCK + gpu.MAX_GRID, start=2)),
            8: gpu.MAX_SHARED,
            10: 32,  # warp size
            12: 65536,  # registers per block
            13: 1_410_000,  # clock, in kHz
            16: 108,  # multiprocessors
            38: 40 << 20,  # L2 cache
            75: architecture.major,
            76: architecture.minor,
            97: architecture.max_shared_opt_in,
        }
        if which not in attributes:
            raise Unmodelled(f"device attribute {which}")
        ctypes.c_int.from_address(out).value = attributes[which]

    def _load(self, out: int, image: int, *_: int) -> None:
        text = ctypes.string_at(image)
        if b".version" not in text:
            raise Unmodelled("a module that is not PTX")
        handle = next(self._handles)
        self._modules[handle] = gpu.Module(*read_image(text))
        _give(out, handle)

    def _unload(self, handle: int, *_: int) -> None:
        module = self._modules.pop(handle)
        for key, function in list(self._functions.items()):
            if function.module is module:
                self._functions.pop(key, None)

    def _function(self, out: int, module: int, name: int, *_: int) -> None:
        handle = next(self._handles)
        function = gpu.Function(self._modules[module], ctypes.string_at(name).decode())
        self._functions[handle] = function
        _give(out, handle)

    def _configure(self, function: int, which: int, value: int, *_: int) -> None:
        if which == _MAX_DYNAMIC_SHARED:
            self.gpu.allow_dynamic_shared(self._functions[function], value)
        elif which != _LARGE_CLUSTERS_ALLOWED:
            raise Unmodelled(f"function attribute {which}")

    def _launch(self, config_address: int, handle: int, pointers: int, *_: int) -> None:
        config, function = _LaunchConfig.from_address(config_address), self._functions[handle]
        given = {each.id: each.value[:3] for each in config.attributes[: config.attribute_count]}
        cluster, *others = given.pop(_CLUSTER_DIMENSION, (1,))
        if given or max(others, default=1) > 1:
            raise Unmodelled("a cooperative or dependent launch, or a cluster of several axes")
        sizes = function.kernel.parameters.values()
        addresses = (ctypes.c_size_t * len(sizes)).from_address(pointers)
        arguments = list(map(ctypes.string_at, addresses, sizes))
        grid, block, shared = (*config.grid,), (*config.block,), config.shared
        self._graphs.do(lambda: self.gpu.launch(function, grid, block, shared, arguments, cluster))

    def _tensor_map(self, out: int, given: int, *_: int) -> None:
        numbers = (ctypes.c_size_t * 10).from_address(given)
        kind, rank, address, extents, strides, box, steps, interleave, swizzle, fill = numbers

        def array(start: int, element: Any, count: int = rank) -> tuple[int, ...]:
            return (*(element * count).from_address(start),) if count > 0 else ()

        if interleave or {*array(steps, ctypes.c_uint32)} - {1}:
            raise Unmodelled("a tensor map that interleaves or skips elements")
        shape = array(extents, ctypes.c_uint64), array(strides, ctypes.c_uint64, rank - 1)
        made = TensorMap(address, kind, swizzle, bool(fill), *shape, array(box, ctypes.c_uint32))
        ctypes.memmove(out, data := made.encoded(), len(data))

    def _unmodelled(self, name: int, *_: int) -> None:
        raise Unmodelled(f"the CUDA call {ctypes.string_at(name).decode()}")
