"""An exception or a crash log as plain data, with no path of the machine that saw it."""

import re
import traceback
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

# The file names under which a sandbox runs a case's own Python and a user's patch.
CASE_FILE = "<case>"
PATCH_PREFIX = "<patch"

Owner = Literal["tvm", "ffi", "case", "patch", "ours", "other"]
_OURS = str(PurePosixPath(__file__).parents[2])
_OUR_PACKAGES = tuple(f"{_OURS}/{name}/" for name in ("fuzz", "triage", "oracles", "generators"))
_NATIVE = (".cc", ".h", ".cpp")
_PATH = re.compile(r"(?<![\w.)\]])/(?:[\w.+@~-]+/)+(?=[\w.+-])")
_LOGGED_FRAME = re.compile(r'File "([^"]+)", line (\d+) in (.*)')


class Frame(NamedTuple):
    owner: Owner
    file: str
    line: int
    function: str
    code: str = ""

    @classmethod
    def at(cls, path: str, line: int, function: str, code: str = "") -> "Frame":
        return cls(_owner(path), scrub(path), line, function, code)

    @property
    def is_native(self) -> bool:
        return self.file.endswith(_NATIVE)

    def __str__(self) -> str:
        code = f"\n    {self.code}" if self.code else ""
        return f'  File "{self.file}", line {self.line}, in {self.function[:120]}{code}'


class Raised(NamedTuple):
    type: str
    message: str
    # Outermost first.
    frames: tuple[Frame, ...]
    # Where TVMScript's parser was.
    parser_line: int = 0

    @classmethod
    def of(cls, error: BaseException) -> "Raised":
        frames: list[Frame] = []
        line = re.search(r"--> .*:(\d+):\d+", str(error))
        while True:
            frames += [
                Frame.at(frame.filename, frame.lineno or 0, frame.name, frame.line or "")
                for frame in traceback.extract_tb(error.__traceback__)
            ]
            # TVMScript's parser wraps whatever went wrong inside it.
            if type(error).__name__ != "DiagnosticError" or error.__context__ is None:
                return cls(
                    type(error).__name__,
                    scrub(str(error)),
                    tuple(frames),
                    int(line[1]) if line else 0,
                )
            error = error.__context__

    @classmethod
    def from_log(cls, signal_name: str, log: str) -> "Raised":
        """From what faulthandler prints, innermost first."""
        logged = [Frame.at(path, int(n), name) for path, n, name in _LOGGED_FRAME.findall(log)]
        uncaught = re.search(r"terminate called.*?what\(\):\s*(.*)", log, re.DOTALL)
        message = uncaught[1].partition("Fatal Python error")[0].strip() if uncaught else ""
        return cls(signal_name, scrub(message), tuple(reversed(logged)))

    @property
    def raised_by(self) -> Owner:
        """Whose code raised it, or called the library that did."""
        owners = [frame.owner for frame in self.frames if frame.owner != "other"]
        owner: Owner = owners[-1] if owners else "other"
        # Generated code leaves no frame of its own behind the call into it.
        return "tvm" if owner == "ffi" else owner

    @property
    def is_a_scripts(self) -> bool:
        """A user's script has raised it, or has called the library that did."""
        return [frame.file for frame in self.frames if frame.owner != "other"][-1:] == ["<script>"]

    def text(self) -> str:
        hidden = {"other", "ffi", "ours"} - {self.raised_by}
        shown = [str(frame) for frame in self.frames if frame.owner not in hidden]
        return "\n".join([*shown, f"{self.type}: {self.message}"])


def scrub(text: str) -> str:
    """Cuts each absolute path down to its part inside TVM, or to its last name."""

    def shorten(match: re.Match[str]) -> str:
        inside = re.match(r".*/((?:tvm|src)/.*)", match[0])
        return inside[1] if inside else ""

    return _PATH.sub(shorten, text)


def _owner(path: str) -> Owner:
    if path.startswith((CASE_FILE, "<script>")):
        return "case"
    if path.startswith(PATCH_PREFIX):
        return "patch"
    # It only hands calls on, to TVM or to a fix.
    if path.endswith("fuzz/fixes/kit.py"):
        return "other"
    if path.startswith(_OUR_PACKAGES):
        return "ours"
    # A script's own checks call these.
    if "/tvm/testing/" in path:
        return "other"
    if re.search(r"tvm[-_/]ffi/", path):
        return "ffi"
    is_tvm = re.search(r"/tvm/(?!.*site-packages/).*\.py$|/(src|include/tvm)/.*\.(cc|h)$", path)
    return "tvm" if is_tvm else "other"
