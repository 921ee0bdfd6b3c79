"""Finds the TVM that a setup names, and keeps every other one out of its sandbox."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from fuzz.scratch import Scratch, sweep
from fuzz.tvm.identity import FFI_FOR, LIBRARY_PATH, PINNED, Identity, Package, identify
from generators.frozen import short_hash
from oracles.outcome import IMPORTED, is_folder
from triage.errors import BadInput, BrokenEnvironment, last_line

_SURVEY = """
import importlib.util, json, os, sys
specs = [importlib.util.find_spec(name) for name in ("tvm", "tvm_ffi")]
folders = [
    [os.path.dirname(s.origin), *s.submodule_search_locations] if s and s.origin else []
    for s in specs
]
print("\\n" + json.dumps([*folders, sys.path]))
"""


class Overlay(NamedTuple):
    """What makes a sandbox load one TVM. Without a folder, it imports as Python does."""

    folder: str | None
    variables: dict[str, str]


class _Survey(NamedTuple):
    """What a Python would import. A package that it lacks has no folders."""

    tvm: Package = ()
    ffi: Package = ()
    path: Package = ()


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
    return None if matches[0] == PINNED else matches[0]


def imported() -> str | None:
    """The TVM that this Python imports, as a setup names it."""
    return None if _is_pinned(_survey(sys.executable, "-P")) else IMPORTED


def imported_identity() -> str:
    """It is the same on two machines if they import the same TVM."""
    identity = _identity(_survey(sys.executable, "-P"))
    return identity.release or f"with the digest {identity.digest}"


def overlay_for(choice: str | None) -> Overlay:
    if choice == IMPORTED:
        return Overlay(None, {})
    site = None
    if choice is None:
        if _is_pinned(survey := _survey(sys.executable, "-P")):
            return Overlay(None, {})
        # It may only be hidden by another.
        site = next((each for each in survey.path if _in(each).release == PINNED), None)
    home = user_cache_path("tvm-fuzz") / "tvm"
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".lock"):
            sweep(home)
            if site:
                return _linked(_Survey([site / "tvm"], [site / "tvm_ffi"]), home)
            if choice and is_folder(choice):
                return _own_build(Path(choice), home)
            return _installed(choice or PINNED, home)
    except OSError as error:
        raise BrokenEnvironment(
            f"cannot set up TVM {choice or PINNED} under {home}: {error}. Set XDG_CACHE_HOME."
        ) from None


def _survey(*python: str | Path) -> _Survey:
    done = subprocess.run([*python, "-c", _SURVEY], capture_output=True, text=True, check=False)
    if done.returncode:
        raise BrokenEnvironment(f"{python[0]} cannot look for TVM: {last_line(done.stderr)}")
    lists = json.loads(last_line(done.stdout))
    return _Survey(*([*dict.fromkeys(Path(each).absolute() for each in one)] for one in lists))


def _identity(survey: _Survey) -> Identity:
    if not (survey.tvm and survey.ffi):
        return Identity("none", is_intact=False, release="")
    return identify(survey.tvm, survey.ffi, os.environ.get(LIBRARY_PATH, ""))


def _is_pinned(survey: _Survey) -> bool:
    return _identity(survey).release == PINNED


def _in(site: Path) -> Identity:
    if not any(site.glob("apache_tvm-*")):
        return _identity(_Survey())
    return identify([site / "tvm"], [site / "tvm_ffi"])


def _installed(release: str, home: Path) -> Overlay:
    folder = home / f"{release}-{sys.implementation.cache_tag}"
    if not _in(folder).is_intact:
        uv = shutil.which("uv")
        pip = (
            # uv links to its cache, so an edit of an installed file is in the cache too.
            [uv, "pip", "install", "--no-cache", "--python", sys.executable]
            if uv
            else [sys.executable, "-m", "pip", "install"]
        )
        pair = [f"apache-tvm=={release}", f"apache-tvm-ffi=={FFI_FOR[release]}"]
        print(f"Installing TVM {release} into {folder}", file=sys.stderr)
        with Scratch(home) as scratch:
            command = [*pip, "--no-deps", "--target", str(scratch / "packages"), *pair]
            variables = os.environ | {"TMPDIR": str(scratch)}
            done = subprocess.run(command, env=variables, capture_output=True, check=False)
            if done.returncode:
                why = " ".join(done.stderr.decode(errors="replace").split())[-300:]
                raise BrokenEnvironment(
                    f"cannot install a clean TVM {release} with uv or pip: {why.rstrip('.')}. "
                    "Give --tvm or --against a folder that has it."
                )
            if not _in(scratch / "packages").is_intact:
                raise BrokenEnvironment(
                    f"TVM {release} was installed with other files than its wheel lists. "
                    "Give --tvm or --against a folder that has it."
                )
            if folder.exists():
                folder.rename(scratch / "damaged")
            (scratch / "packages").rename(folder)
    return Overlay(str(folder), {LIBRARY_PATH: ""})


def _own_build(root: Path, home: Path) -> Overlay:
    pythons = (each / "bin/python" for each in (root, root / ".venv", root / "venv"))
    surveys = [_found_in(root / "python"), *(_survey(p, "-I") for p in pythons if p.exists())]
    surveys.append(_found_in(root))
    tvm = next((each.tvm for each in surveys if each.tvm), None)
    others = (_survey(python, "-I") for python in _builders(root))
    ffi = next((each.ffi for each in itertools.chain(surveys, others) if each.ffi), None)
    if tvm is None:
        raise BadInput(f"{root} is neither a TVM checkout nor a virtual environment that has TVM.")
    if ffi is None:
        raise BadInput(
            f"{root} has no tvm-ffi of its own. Install its 3rdparty/tvm-ffi into {root}/.venv, "
            "or activate the environment that has it."
        )
    builds = [path for path in (root / "build/lib", root / "build") if any(path.glob("libtvm*.so"))]
    if not builds and not any(any(folder.glob("lib*/libtvm*.so")) for folder in tvm):
        raise BadInput(f"{root} is not built: there is no libtvm*.so in its build folder.")
    return _linked(_Survey(tvm, ffi), home, *map(str, builds[:1]))


def _builders(root: Path) -> list[Path]:
    """The Python that a checkout was built with, and those of the active environments.

    Ours is left out, since its tvm-ffi is the pinned TVM's.
    """
    caches = (each.read_text() for each in root.glob("build/CMakeCache.txt"))
    named = re.findall(r"(?im)^python3?_executable:\w+=(.+)", "".join(caches))
    active = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    pythons = map(Path, (*named, *(f"{each}/bin/python" for each in active if each)))
    return [each for each in pythons if each.exists() and not each.is_relative_to(sys.prefix)]


def _found_in(site: Path) -> _Survey:
    packages = site / "tvm", site / "tvm_ffi"
    return _Survey(*([each] if (each / "__init__.py").exists() else [] for each in packages))


def _linked(found: _Survey, home: Path, library_path: str = "") -> Overlay:
    """Links to TVM and its ffi alone: the rest of a foreign environment must not replace ours."""
    folder = home / f"links-{short_hash(repr(found))}"
    beside = [path for each in found.tvm for path in each.parent.glob("apache_tvm[-.]*")]
    beside += [path for each in found.ffi for path in each.parent.glob("apache_tvm_ffi[-.]*")]
    packages = {"tvm": found.tvm, "tvm_ffi": found.ffi}
    whole = {name: each[0] for name, each in packages.items() if not each[1:]}
    _link(folder, {path.name: path for path in beside} | whole)
    # An editable install has its Python in one folder and what was built in another.
    for name in packages.keys() - whole.keys():
        parts = (path for each in reversed(packages[name]) for path in each.glob("*"))
        _link(folder / name, {path.name: path for path in parts})
    return Overlay(str(folder), {LIBRARY_PATH: library_path})


def _link(folder: Path, targets: Mapping[str, Path]) -> None:
    folder.mkdir(exist_ok=True)
    for link in folder.iterdir():
        if link.is_symlink() and link.readlink() != targets.get(link.name):
            link.unlink()
    for name, target in targets.items():
        if not os.path.lexists(folder / name):
            (folder / name).symlink_to(target)
