"""Tells a release of TVM from a changed one by its files, without importing it."""

import base64
import contextlib
import csv
import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

PINNED = "0.27.0.post1"
# Each release's own requirement admits ffi versions that it crashes with.
FFI_FOR = {"0.25.0.post1": "0.1.12", "0.26.0": "0.1.13.post2", PINNED: "0.1.14.post1"}
# `_digest` of the package in each of the pinned release's wheels. Their own records would not do:
# a wheel that someone has built from changed sources has a true record too.
_PINNED_WHEELS = {"5face220c7f7762d": "x86_64", "596d70e5f196eece": "aarch64"}

LIBRARY_PATH = "TVM_LIBRARY_PATH"
_CODE = (".py", ".so")

# A package's folders, the one with its `__init__.py` first. An editable install has two.
Package = Sequence[Path]


class Identity(NamedTuple):
    # Of the code of TVM and its ffi.
    digest: str
    # Both are as their installer recorded them.
    is_intact: bool
    # Empty unless the files are that release's.
    release: str


def identify(tvm: Package, ffi: Package, library_path: str = "") -> Identity:
    own, of_ffi = _hashes(tvm, _outside_libraries(tvm, library_path)), _hashes(ffi, {})
    version = _recorded_version("apache-tvm", tvm[0].parent, own)
    ffi_version = _recorded_version("apache-tvm-ffi", ffi[0].parent, of_ffi)
    if version == PINNED:
        is_release = _digest(own) in _PINNED_WHEELS and ffi_version == FFI_FOR[PINNED]
    else:
        is_release = bool(ffi_version and re.fullmatch(r"[\d.]+(post\d+)?", version))
    return Identity(_digest(own | of_ffi), bool(version and ffi_version), version * is_release)


def _outside_libraries(tvm: Package, library_path: str) -> dict[str, Path]:
    """Those that TVM loads from elsewhere than its package."""
    own = [(folder / "lib").resolve() for folder in tvm]
    folders = [Path(library_path).resolve()] if library_path else []
    if not any(any(folder.glob("libtvm*.so")) for folder in own):
        checkout = tvm[0].resolve().parent.parent
        folders += [checkout / "build/lib", checkout / "lib"]
    outside = (folder for folder in reversed(folders) if folder not in own)
    return {path.name: path for folder in outside for path in folder.glob("libtvm*.so")}


def _hashes(package: Package, more: Mapping[str, Path]) -> dict[str, str]:
    """By each file's name, as a wheel's record has both. Only changed files are read."""
    paths = {
        f"{package[0].name}{parent[len(str(folder)) :]}/{name}": f"{parent}/{name}"
        for folder in reversed(package)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if name.endswith(_CODE)
    } | {name: str(path) for name, path in more.items()}
    stamps = {}
    for name, path in paths.items():
        # An editor's lock is a link to nothing.
        with contextlib.suppress(FileNotFoundError):
            stat = os.stat(path)  # noqa: PTH116
            stamps[name] = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    place = hashlib.sha256(os.fsencode(package[0].resolve())).hexdigest()[:16]
    memo, known = user_cache_path("tvm-fuzz") / "hashes" / f"{place}.json", {}
    with contextlib.suppress(OSError, ValueError):
        known = json.loads(memo.read_bytes())
    now = {stamp: known.get(stamp) or _hash(paths[name]) for name, stamp in stamps.items()}
    if not now.keys() <= known.keys():
        with contextlib.suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(json.dumps(now))
    return {name: now[stamp] for name, stamp in stamps.items()}


def _hash(path: str) -> str:
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    return f"sha256={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"


def _digest(hashes: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:16]


def _recorded_version(name: str, site: Path, hashes: Mapping[str, str]) -> str:
    """Of the distribution in `site` that has these files and no other code. Else it is empty."""
    for distribution in distributions(name=name, path=[str(site)]):
        rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
        package = f"{name.removeprefix('apache-').replace('-', '_')}/"
        code = {row[0]: row[1] for row in rows if row[1:] and row[0].endswith(_CODE)}
        if hashes == {path: each for path, each in code.items() if path.startswith(package)}:
            return distribution.version
    return ""
