"""Finds the TVM that `--tvm` names, as a folder to put first on a sandbox's `sys.path`."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from generators.frozen import short_hash
from oracles.outcome import is_folder
from triage.errors import BadInput, BrokenEnvironment

# Each release's own requirement admits ffi versions that it crashes with.
FFI_FOR = {"0.25.0.post1": "0.1.12", "0.26.0": "0.1.13.post2", "0.27.0.post1": "0.1.14.post1"}

_WHERE_IS = (
    "import importlib.util as u, sys; print(u.find_spec(sys.argv[1]).submodule_search_locations[0])"
)


class Overlay(NamedTuple):
    folder: Path
    variables: dict[str, str]


def canonical(choice: str, option: str = "--tvm") -> str | None:
    """A release number in full or an absolute folder; None for the pinned release."""
    if Path(choice).is_dir():
        return str(Path(choice).resolve())
    if not re.fullmatch(r"\d+\.\d+[\w.]*", choice):
        raise BadInput(f"{option} {choice} is neither a release number nor a folder.")
    matches = [release for release in FFI_FOR if f"{release}.".startswith(f"{choice}.")]
    if not matches:
        raise BadInput(
            f"no working tvm-ffi is known for TVM {choice} (known: {', '.join(FFI_FOR)}). "
            f"Install the pair into a virtual environment and give {option} its folder."
        )
    return None if matches[0] == version("apache-tvm") else matches[0]


@cache
def overlay_for(choice: str) -> Overlay:
    home = user_cache_path("tvm-fuzz") / "tvm"
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".lock"):
            return _linked(Path(choice), home) if is_folder(choice) else _installed(choice, home)
    except OSError as error:
        raise BrokenEnvironment(f"cannot set up TVM {choice} under {home}: {error}") from None


def _installed(release: str, home: Path) -> Overlay:
    folder = home / f"{release}-{sys.implementation.cache_tag}"
    if not folder.exists():
        uv = shutil.which("uv")
        pip = (
            [uv, "pip", "install", "--python", sys.executable]
            if uv
            else [sys.executable, "-m", "pip", "install"]
        )
        pair = [f"apache-tvm=={release}", f"apache-tvm-ffi=={FFI_FOR[release]}"]
        print(f"Installing TVM {release} into {folder}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            target = Path(scratch) / "packages"
            command = [*pip, "--no-deps", "--target", str(target), *pair]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                why = " ".join(done.stderr.split())[-300:]
                raise BrokenEnvironment(f"cannot install TVM {release} with uv or pip: {why}")
            target.rename(folder)
    return Overlay(folder, {})


def _linked(root: Path, home: Path) -> Overlay:
    """Links to TVM and its ffi alone: the rest of a foreign environment must not replace ours."""
    tvm, ffi = _package(root, "tvm"), _package(root, "tvm_ffi")
    if tvm is None:
        raise BadInput(f"{root} is neither a TVM checkout nor a virtual environment that has TVM.")
    if ffi is None:
        raise BadInput(
            f"{root} has no tvm-ffi of its own. Install its 3rdparty/tvm-ffi into {root}/.venv."
        )
    builds = [path for path in (root / "build/lib", root / "build") if any(path.glob("libtvm*.so"))]
    if not builds and not any(tvm.glob("lib*/libtvm*.so")):
        raise BadInput(f"{root} is not built: there is no libtvm*.so in its build folder.")
    folder = home / f"links-{short_hash(f'{tvm} {ffi}')}"
    folder.mkdir(exist_ok=True)
    metadata = [*tvm.parent.glob("apache_tvm-*"), *ffi.parent.glob("apache_tvm_ffi-*")]
    for link in folder.iterdir():
        if not link.exists():
            link.unlink()
    for target in (tvm, ffi, *metadata, *tvm.parent.glob("apache_tvm*.libs")):
        if not (folder / target.name).is_symlink():
            (folder / target.name).symlink_to(target)
    return Overlay(
        folder, {"TVM_LIBRARY_PATH": os.pathsep.join(map(str, builds))} if builds else {}
    )


def _package(root: Path, name: str) -> Path | None:
    if (root / "python" / name / "__init__.py").exists():
        return root / "python" / name
    for environment in (root, root / ".venv", root / "venv"):
        if (python := environment / "bin/python").exists():
            command = [str(python), "-I", "-c", _WHERE_IS, name]
            found = subprocess.run(command, capture_output=True, text=True, check=False)
            if found.returncode == 0:
                return Path(found.stdout.strip())
    return root / name if (root / name / "__init__.py").exists() else None
