"""Builds our small C libraries, once for each machine."""

import hashlib
import os
import platform
import shlex
import subprocess
from pathlib import Path

import platformdirs

from fuzz.scratch import Scratch


def _compile(source: Path, flags: tuple[str, ...], library: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with Scratch(library.parent) as scratch:
        built = scratch / library.name
        command = [*compiler, "-shared", "-fPIC", "-O1", "-o", str(built), str(source), *flags]
        try:
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        except OSError as error:
            raise RuntimeError(
                f"tvm-fuzz needs a C compiler, and `{compiler[0]}` did not start "
                f"({error.strerror}). Install gcc or clang, or set CC."
            ) from None
        if done.returncode:
            raise RuntimeError(
                f"`{compiler[0]}` could not build {source.name}. "
                f"Set CC to a working C compiler.\n{done.stderr}"
            )
        built.replace(library)


def library(source: Path, workdir: Path, *flags: str) -> Path:
    """In the user's cache, or in `workdir` where that cannot be written."""
    key = hashlib.sha256(source.read_bytes() + repr((flags, platform.machine())).encode())
    name = f"{source.stem}-{key.hexdigest()[:16]}.so"

    def build_in(folder: Path) -> Path:
        if not (folder / name).exists():
            folder.mkdir(parents=True, exist_ok=True)
            _compile(source, flags, folder / name)
        return folder / name

    try:
        return build_in(Path(platformdirs.user_cache_dir("tvm-fuzz")))
    except OSError:
        return build_in(workdir.resolve())
