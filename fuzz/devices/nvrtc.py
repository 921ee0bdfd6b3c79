"""Compiles TVM's CUDA source as TVM would, but with its headers precompiled."""

import contextlib
import functools
import hashlib
import json
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cuda.bindings import nvrtc

from triage.errors import BadInput

# A precompiled header takes up to 60 MB of disk. An architecture commonly needs four or five for
# each route.
MAX_HEADERS = 48
# Reduction often changes only the inputs, which leaves the source as it was.
MAX_REMEMBERED = 32

_UNOPTIMISED = ("--ptxas-options=-O0",)
# libcu++ takes most of the time of a compile, and of making a precompiled header.
_LIGHT = ("--minimal", f"-I{Path(__file__).with_name('light_headers')}")
_FILE = "tvm_kernels.cu"
_FIRST_LINE = f'#line 1 "{_FILE}"\n'
_ONLY_A_HEADER = "\n#include <cuda/std/cstdint>\n"
# TVM deletes this line, which would shift the numbers of those below it.
_HOST_INCLUDE = re.compile(r"^[ \t]*#include <cuda\.h>[ \t]*$", re.M)
_DIRECTIVE = re.compile(r"^[ \t]*#\s*(if|endif|include\s*<(?:cuda|mma)).*\n", re.M)
_SHARED = re.compile(r"__shared__ (\w+\(\d+\) )?")
# A last comment in the simulator's PTX. It stays with a module that is saved and loaded again.
_REQUEST = b"\n// compiled from "
# TVM asks ptxas for statistics, which include timings.
_CHATTER = re.compile(r"^ptxas +(info|\.) .*\n", re.M)
_NOT_THE_SOURCE = re.compile(
    r"catastrophic error|(cannot|could not) open|precompiled header|\bPCH\b.*error|error.*\bPCH\b"
    r"|no space left|out of memory|memory allocation fail",
    re.I,
)


class Output(NamedTuple):
    ptx: bytes = b""
    cubin: bytes = b""
    failure: str | None = None  # the log, if there is no result
    refused: bool = False  # whether the source is to blame


def compile_source(source: str, options: Sequence[str], name: str = _FILE) -> Output:
    """One call of NVRTC."""
    status, program = nvrtc.nvrtcCreateProgram(source.encode(), name.encode(), 0, None, None)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        return Output(failure=status.name)

    def fetch(what: str) -> bytes:
        _, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program)
        buffer = bytearray(size)
        if size:
            getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return bytes(buffer)

    # Otherwise NVRTC initialises any driver that it finds, to keep its results on disk.
    options = [*options, "--no-cache"]
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        if status == nvrtc.nvrtcResult.NVRTC_SUCCESS:
            return Output(fetch("PTX").rstrip(b"\0"), fetch("CUBIN"))
        log = _CHATTER.sub("", fetch("ProgramLog").replace(b"\0", b"").decode(errors="replace"))
        refused = status == nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION
        return Output(
            failure=log or status.name, refused=refused and not _NOT_THE_SOURCE.search(log)
        )
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def read_image(image: bytes) -> tuple[str, Callable[[], str] | None]:
    """The simulator's PTX, and a way to get one whose shared loads NVRTC has left in place."""
    ptx, _, request = image.partition(_REQUEST)

    @functools.cache
    def as_written() -> str:
        text, options = json.loads(request)
        output = compile_source(_SHARED.sub(r"\g<0>volatile ", text), [*options, *_UNOPTIMISED])
        # The simulator would excuse a race between volatile accesses within a warp.
        return output.ptx.decode().replace(".volatile.shared", ".shared")

    return ptx.decode(), as_written if request else None


def _split(text: str) -> tuple[str, str]:
    """A header to precompile, and a source that includes it and keeps TVM's line numbers.

    The cut is just after the last slow include, so that many sources share each header.
    """
    cut, depth, wanted = 0, 0, False
    for directive in _DIRECTIVE.finditer(text.partition('extern "C" __global__')[0]):
        depth += {"if": 1, "endif": -1}.get(directive[1], 0)
        wanted |= directive[1].startswith("include")
        if wanted and not depth:
            cut, wanted = directive.end(), False
    # Blank lines, since NVRTC objects to `#line` here. The first statement ends what it saves.
    lines = text[:cut].partition(_FIRST_LINE)[2].count("\n")
    if lines < 2:
        return "", text
    include = '#include "preamble.h"\nstatic_assert(true);' + "\n" * (lines - 1)
    return text[:cut], include + text[cut:]


class Nvrtc:
    """`workdir` belongs to one process and the children that it forks one at a time."""

    def __init__(self, workdir: Path, *, for_simulator: bool) -> None:
        self._headers = workdir.resolve() / "headers"
        self._for_simulator = for_simulator
        self._compile = functools.lru_cache(MAX_REMEMBERED)(self._compile_afresh)
        self.begin("sm_80")
        # A header serves only at the address where it was made. NVRTC picks one at its first use,
        # which must come before the forks, or each of them would make every header again.
        with contextlib.suppress(OSError):
            self._compile_with_header(_FIRST_LINE + _ONLY_A_HEADER, _LIGHT)

    def begin(
        self, arch: str, line_info: bool = False, unoptimised: bool = False, quick: bool = False
    ) -> None:
        self.arch, self._unoptimised, self._quick = arch, unoptimised, quick
        # The last text that NVRTC was given, and TVM's options for it.
        self.request: tuple[str, tuple[str, ...]] = "", ()
        self.sources: list[str] = []
        self.ptx = b""
        self.error: str | None = None
        # TVM's switches ask for what cannot be done here.
        self.refusal: BadInput | None = None
        # It costs the simulator next to nothing, and each choice would need its own headers.
        self._line_info = line_info or self._for_simulator

    def compile(
        self, code: str, arch: str, ask_tvm: Callable[[str, str], tuple[str, list[str]]]
    ) -> bytes:
        self.sources.append(code)
        text, options = ask_tvm(_FIRST_LINE + _HOST_INCLUDE.sub("", code), arch or self.arch)
        self.request = text, tuple(options)
        options += _UNOPTIMISED * self._unoptimised
        # Warnings name paths, and come only from the compile that builds the header.
        options.append("--disable-warnings")
        options += ["-lineinfo"] * self._line_info
        output = self._compile(text, *(used := [*_LIGHT * self._quick, *options]))
        if self._quick and output.failure is not None:
            output = self._compile(text, *(used := options))
        if self._for_simulator and "__shared__" in code:
            return self.taken(output) + _REQUEST + json.dumps([text, used]).encode()
        return self.taken(output)

    def taken(self, output: Output) -> bytes:
        """What the device loads."""
        if output.failure is not None:
            self.error = self.error or output.failure
            raise RuntimeError(f"NVRTC compilation failed:\n{output.failure}")
        self.ptx += output.ptx
        return output.ptx if self._for_simulator else output.cubin

    def _compile_afresh(self, text: str, *options: str) -> Output:
        try:
            # The simulator needs ptxas only to accept the PTX. A refusal is confirmed below.
            output = self._compile_with_header(
                text, [*options, *_UNOPTIMISED * self._for_simulator]
            )
        except OSError:
            output = None
        if output is None or (self._for_simulator and "ptxas" in (output.failure or "")):
            output = compile_source(text, options)
        if output.failure is not None and not output.refused:
            raise RuntimeError(f"NVRTC could not run:\n{output.failure}")
        return output

    def _compile_with_header(self, text: str, options: Sequence[str]) -> Output | None:
        """None if there is no header, or if the cache may be to blame for a failure."""
        header, rest = _split(text)
        if not header:
            return None
        key = hashlib.sha256(repr((header, options)).encode()).hexdigest()[:16]
        folder = self._headers / key
        # Absent while NVRTC may be writing, since a truncated header crashes its next reader.
        sound = folder / "sound"
        if sound.exists():
            sound.unlink()
        else:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            (folder / "preamble.h").write_text(header)
            self._evict(keep=folder)
        output = compile_source(
            rest,
            [*options, f"-I{folder}", "--pch", f"--pch-dir={folder}", "--pch-messages=false"],
            f"{key}.cu",
        )
        if output.failure is not None and not output.refused:
            shutil.rmtree(folder, ignore_errors=True)
            return None
        sound.touch()
        log = output.failure and output.failure.replace(f"{key}.cu", _FILE)
        return output._replace(failure=log)

    def _evict(self, keep: Path) -> None:
        others = [folder for folder in self._headers.iterdir() if folder != keep]
        others.sort(key=lambda folder: -folder.stat().st_mtime_ns)
        for folder in others[MAX_HEADERS - 1 :]:
            shutil.rmtree(folder, ignore_errors=True)
