"""Points TVM at the CUDA toolkit in NVIDIA's wheels, and away from any on the system."""

import ctypes
import importlib.metadata
import os
import platform
from pathlib import Path


def _wheel_file(distribution: str, name: str) -> Path:
    try:
        files = importlib.metadata.files(distribution) or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.name == name:
            return Path(str(file.locate())).resolve()
    raise RuntimeError(f"{name} is missing: it comes with {distribution}. Reinstall tvm-fuzz.")


def headers() -> Path:
    return _wheel_file("nvidia-cuda-runtime", "cuda_runtime.h").parent


def files(workdir: Path) -> tuple[Path, Path]:
    """What `prepare` makes."""
    root = workdir.resolve() / "cuda"
    return root / "targets" / f"{platform.machine()}-linux" / "include", root / "version.txt"


def prepare(workdir: Path) -> None:
    """Call before `import tvm`."""
    include, version = files(workdir)
    include.parent.mkdir(parents=True, exist_ok=True)
    include.unlink(missing_ok=True)
    include.symlink_to(headers())
    # Without this file TVM asks nvcc for the version.
    version.write_text(f"CUDA Version {nvrtc_version()}\n")
    os.environ["CUDA_PATH"] = str(version.parent)
    os.environ.setdefault("TVM_CUDA_COMPILE_MODE", "nvrtc")
    ctypes.CDLL(str(_wheel_file("nvidia-cuda-runtime", "libcudart.so.13")), ctypes.RTLD_GLOBAL)
    # cuda-bindings takes a library that is already loaded before it searches for one.
    for library in ("libnvrtc-builtins.so.13.0", "libnvrtc.so.13"):
        ctypes.CDLL(str(_wheel_file("nvidia-cuda-nvrtc", library)))


def nvrtc_version() -> str:
    return importlib.metadata.version("nvidia-cuda-nvrtc")
