"""Reading JSON as people save it, and writing files so that a crash leaves the old or the new."""

import json
import os
import re
import shutil
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from triage.errors import BadInput, first_problem

if TYPE_CHECKING:
    from pydantic import BaseModel

M = TypeVar("M", bound="BaseModel")

# Protobuf's own limit is 2 GiB, and a model is held in memory several times over.
MAX_FILE_BYTES = 2**30
MAX_NESTING = 64

_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_FLAT_LIST = re.compile(rf"\[\n(?: +(?:{_STRING}|[^\s\[{{\"]+),?\n)+ *\]")
_LONGEST_INLINE_STRING = 24


def read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a file.")
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise BadInput(f"{path} has {size} bytes; the limit is {MAX_FILE_BYTES}.")
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None
    if not data.strip():
        raise BadInput(f"{path} is empty.")
    return data


def read_text(path: Path) -> str:
    """With or without a BOM, in UTF-8 or UTF-16, with any line ends."""
    data = read_bytes(path)
    try:
        return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text (byte {error.start}).") from None


def read_python(path: Path) -> str:
    """Checked for syntax, and not run."""
    source = read_text(path)
    try:
        compile(source, str(path), "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BadInput(f"{path} is not valid Python: {error}.") from None
    return source


def parse_json(text: str, where: object) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            keys = [key for key, _ in pairs]
            raise BadInput(f'{where} gives the key "{max(keys, key=keys.count)}" twice.')
        return result

    depth = 0
    for bracket in re.findall(r"[][{}]", re.sub(_STRING, "", text)):
        depth += 1 if bracket in "[{" else -1
        if depth > MAX_NESTING:
            raise BadInput(f"{where} is nested more than {MAX_NESTING} deep.")
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except ValueError as error:
        raise BadInput(f"{where} is not valid JSON: {error}.") from None


def validate(model: type[M], data: Any, where: object) -> M:
    # Here, so that `list` can do without it.
    from pydantic import ValidationError

    try:
        return model.model_validate(data)
    except ValidationError as error:
        what = model.__name__.lower()
        raise BadInput(f"{where} is not a valid {what}: {first_problem(error)}.") from None


def read_model(model: type[M], path: Path) -> M:
    return validate(model, parse_json(read_text(path), path), path)


def to_json(model: "BaseModel") -> str:
    """Indented, so that it diffs well, but with each list of numbers or names on one line."""

    def inline(match: re.Match[str]) -> str:
        items = [line.strip() for line in match[0].splitlines()[1:-1]]
        is_prose = any(item[0] == '"' and len(item) > _LONGEST_INLINE_STRING for item in items)
        return match[0] if is_prose else f"[{' '.join(items)}]"

    return _FLAT_LIST.sub(inline, model.model_dump_json(indent=2)) + "\n"


def scratch_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")


def leftovers(folder: Path) -> list[Path]:
    """What `scratch_beside` has named there."""
    return [*folder.glob(f".*.{'[0-9a-f]' * 8}.tmp")]


def sweep(folder: Path) -> None:
    """Deletes what a killed writer has left. The caller holds the lock that writers take."""
    for path in leftovers(folder):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def write_atomically(path: Path, content: str | bytes) -> None:
    scratch = scratch_beside(path)
    try:
        with scratch.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        scratch.unlink(missing_ok=True)
