"""On PYTHONPATH, it puts the simulator under `GpuDevice` and its shim, where CUDA would be."""

import sys

IN_SANDBOX = {"fuzz.sandbox.server", "fuzz.sandbox.sanitizer_child"} & set(sys.orig_argv)
IN_CUDA_REPRO = sys.orig_argv[-1].endswith("cuda_repro.py")

if IN_SANDBOX or IN_CUDA_REPRO:
    import ctypes
    import os
    from pathlib import Path
    from unittest import mock

    import lighter  # noqa: F401
    from cuda.bindings import nvrtc

    from fuzz import native
    from fuzz.devices import DEVICES, gpu, sim

    MEMORY = 1 << 20

    class Hardware(sim.SimDevice):
        def __init__(self, workdir):
            with (
                mock.patch.object(native, "library", return_value="libcuda.so.1"),
                mock.patch.object(sim, "_HIDDEN_FROM_TORCH", {}),
            ):
                super().__init__(workdir)
            self._compile = nvrtc.nvrtcCompileProgram
            nvrtc.nvrtcCompileProgram, nvrtc.nvrtcGetCUBIN = self._remember, self._assemble
            nvrtc.nvrtcGetCUBINSize = nvrtc.nvrtcGetPTXSize

        def _remember(self, program, count, options):
            self._optimises = b"--ptxas-options=-O0" not in options
            return self._compile(program, count, options)

        def _assemble(self, program, cubin):
            """Its cubin is PTX. Its ptxas has two bugs when it optimises, and one always."""
            status = nvrtc.nvrtcGetPTX(program, cubin)
            if "PRETEND_PTXAS_BUGS" in os.environ:
                if self._optimises and b"neg.s32" in cubin:
                    cubin[:] = cubin.replace(b"min.s32", b"max.s32")
                if self._optimises:
                    cubin[:] = cubin.replace(b"abs.s64", b"neg.s64")
                cubin[:] = cubin.replace(b"abs.f64", b"neg.f64")
            return status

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
        def _load_cuda(self, workdir):
            self.hardware = Hardware(workdir)
            return self.hardware._driver, self.hardware._driver

        def begin(self, arch):
            self.hardware.begin(arch)
            super().begin(arch)

    DEVICES["gpu"] = PretendCard
    if IN_CUDA_REPRO:
        HARDWARE = Hardware(Path.cwd())
