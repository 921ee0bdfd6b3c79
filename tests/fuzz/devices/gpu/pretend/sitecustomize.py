"""On PYTHONPATH, it puts the simulator under `GpuDevice` and its shim, where CUDA would be."""

import sys

if {"fuzz.sandbox.server", "fuzz.sandbox.sanitizer_child"} & set(sys.orig_argv):
    import ctypes
    from unittest import mock

    from fuzz.devices import DEVICES, gpu, native, sim

    MEMORY = 1 << 20

    class Hardware(sim.SimDevice):
        def _dispatch(self, call, *arguments):
            sticky = ctypes.c_int.in_dll(self._driver, "pretend_sticky")
            if call == b"allocate" and arguments[1] > MEMORY:
                return 2
            if sticky.value or not super()._dispatch(call, *arguments):
                return sticky.value
            if getattr(self.error, "kind", "") == "launch":
                return 1
            sticky.value = 700
            return 0

    class PretendCard(gpu.GpuDevice):
        runs_ptx = True

        def _load_cuda(self, workdir):
            with mock.patch.object(native, "library", return_value="libcuda.so.1"):
                self.hardware = Hardware(workdir)
            return self.hardware._driver, self.hardware._driver

        def begin(self, arch):
            self.hardware.begin(arch)
            super().begin(arch)

    DEVICES["gpu"] = PretendCard
