"""Imports TVM, and tells which one it is."""

import functools
import importlib
import inspect
import os
import subprocess
import sys
import traceback
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from fuzz.tvm.identity import LIBRARY_PATH, Package, identify
from triage.errors import BadInput

_PACKAGES = ("tvm_ffi", "tvm")
# Loaded before forking, so that no worker pays for them.
_PRELOADED = ("tvm.relax.frontend.onnx", "tvm.topi.gpu")
# Importing these takes many seconds. A worker that needs one asks the server to import it, so that
# it is paid for once and not after each fork.
WITH_TORCH = "generators.programs.pytorch.eager"
SLOW_IMPORTS = ("tvm.s_tir.tensor_intrin", WITH_TORCH)


class LoadedTvm(NamedTuple):
    version: str
    commit: str
    path: str
    # The release number alone only if the files are that release's.
    label: str


class _OverlayFirst(MetaPathFinder):
    """An editable install of TVM has a finder that would come before any folder."""

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_tvm = fullname.partition(".")[0] in _PACKAGES
        return PathFinder.find_spec(fullname, path) if is_tvm else None


def load_tvm(overlay: str | None) -> LoadedTvm:
    """`overlay` is a folder that holds the TVM to load in place of the one that Python would."""
    speed_up_inspect()
    # Or else tvm_ffi asks PyTorch, if that is installed, for its cards, which starts CUDA.
    os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"
    if overlay:
        sys.path.insert(0, overlay)
        sys.meta_path.insert(0, _OverlayFirst())
    # TVM imports PyTorch wherever it finds it. That takes seconds, and only a script needs it.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    for name in _PACKAGES:
        loaded = importlib.import_module(name).__file__ or ""
        if overlay and not loaded.startswith(overlay):
            raise RuntimeError(f"{name} came from {loaded}, not from the TVM that was asked for")
    for name in _PRELOADED:
        importlib.import_module(name)
    _speed_up_type_checks()
    if sys.modules["torch"] is None:
        del sys.modules["torch"]
    import tvm
    import tvm_ffi

    # An overlay links to the package, or to each file of an editable install.
    own = Path(tvm.__file__)
    path = own.resolve().parent if overlay and not own.parent.is_symlink() else own.parent.resolve()
    checkout = _checkout_commit(path)
    built = getattr(getattr(tvm, "_version", None), "commit_id", None) or ""
    commit = checkout or built.removeprefix("g")
    files = identify(_folders(tvm), _folders(tvm_ffi), os.environ.get(LIBRARY_PATH, ""))
    label = files.release or f"{tvm.__version__}@{checkout}{'+' * bool(checkout)}{files.digest[:8]}"
    return LoadedTvm(tvm.__version__, commit or "commit unknown", str(path), label)


def require_cuda(loaded: LoadedTvm) -> None:
    """Once a device's driver is loaded, which TVM's CUDA runtime needs."""
    import tvm_ffi

    if not tvm_ffi.get_global_func("device_api.cuda", allow_missing=True):
        raise BadInput(
            f"the TVM in {loaded.path} has no CUDA runtime. Build it with USE_CUDA=ON, where the "
            "default is USE_CUDA=OFF. If you have, see that its libtvm_runtime_cuda.so loads."
        )


def _folders(package: ModuleType) -> Package:
    return [*dict.fromkeys([Path(package.__file__ or "").parent, *map(Path, package.__path__)])]


def _checkout_commit(package: Path) -> str:
    """A checkout's version file, if it has one, may be older than its commit."""
    if package.parent.name != "python" or not (package.parents[1] / ".git").exists():
        return ""
    command = ["git", "-C", str(package), "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def speed_up_inspect() -> None:
    """TVMScript inspects the whole stack for each function that it parses.

    For each frame that has no file, `inspect` searches every loaded module in vain, which is
    three quarters of the time that it takes to parse a kernel or to load the tensor intrinsics.
    """
    search = inspect.getmodule

    def getmodule(thing: Any, filename: str | None = None) -> Any:
        has_no_file = (filename or "").startswith("<") and not hasattr(thing, "__module__")
        return None if has_no_file else search(thing, filename)

    def stack(context: int = 1) -> list[inspect.FrameInfo]:
        caller = sys._getframe(1)
        is_tvm = caller.f_globals.get("__name__", "").startswith("tvm.")
        return [
            # TVM reads the source of the innermost three alone.
            inspect.FrameInfo(
                frame, frame.f_code.co_filename, line, frame.f_code.co_name, None, None
            )
            if is_tvm and depth > 2
            else inspect.FrameInfo(frame, *inspect.getframeinfo(frame, context))
            for depth, (frame, line) in enumerate(traceback.walk_stack(caller))
        ]

    inspect.getmodule, inspect.stack = getmodule, stack  # type: ignore[assignment]


def _speed_up_type_checks() -> None:
    """Each call of a schedule primitive takes the same annotations apart again."""
    checker = sys.modules.get("tvm.s_tir.schedule._type_checker")
    for name in vars(checker).keys() & {"_dispatcher", "_type2str"} if checker else ():
        setattr(checker, name, functools.cache(getattr(checker, name)))
