"""Input values from a user: `.npz`, `.npy` or `.pb` files, or an ONNX `test_data_set` folder."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from generators import dtypes
from generators.case import Case, Feed
from generators.inputs import Input
from triage import files
from triage.errors import BadInput

_NUMBERED = re.compile(r"input_(\d+)\.pb", re.IGNORECASE)
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, DecodeError, onnx.checker.ValidationError),
    *(ValueError, TypeError, KeyError, EOFError, MemoryError, RuntimeError),
)


class FeedFile(NamedTuple):
    path: Path
    # One that came without a name is `arr_N`, as np.savez has it.
    arrays: Feed

    def key(self, position: int, name: str) -> str | None:
        keys = name, f"arr_{position}", f"argument{position}"
        return next((key for key in keys if key in self.arrays), None)

    def take(
        self, position: int, name: str, dtype: str, shape: Sequence[int | str] | None
    ) -> np.ndarray:
        """The array for one input. A string in `shape` is an extent that may be anything."""
        if (key := self.key(position, name)) is None:
            raise BadInput(
                f'{self.path} has no array for input "{name}" '
                f"(it has: {', '.join(self.arrays) or 'none'}). "
                "Rename it, or leave out --inputs to have inputs made."
            )
        array = self.arrays[key]
        if shape is not None and not fits(array.shape, shape):
            raise BadInput(
                f'{self.path}: "{name}" has shape {list(array.shape)}, not {list(shape)}.'
            )
        if (converted := _as(array, dtype)) is None:
            raise BadInput(
                f'{self.path}: "{name}" is {array.dtype.name}, and the program takes {dtype}.'
            )
        return converted


def read_feed(path: Path) -> FeedFile:
    if path.is_dir():
        numbered = (_NUMBERED.fullmatch(file.name) for file in sorted(path.iterdir()))
        places = {int(match[1]): _in_any_case(path / match[0]) for match in numbered if match}
        arrays = [_read_tensor(file, number) for number, file in places.items() if file]
        return FeedFile(path, {key: array for each in arrays for key, array in each.items()})
    if number := _NUMBERED.fullmatch(path.name):
        # The model's other inputs lie beside it.
        own = _read_tensor(path, int(number[1]))
        return FeedFile(path, read_feed(path.parent).arrays | own)
    is_tensor = path.suffix.lower() == ".pb"
    return FeedFile(path, _read_tensor(path, 0) if is_tensor else _read_numpy(path))


def feed_beside(path: Path, *others: Path) -> FeedFile | None:
    places = path.with_suffix(".npz"), path.with_suffix(".npy"), *others
    return next((read_feed(each) for each in map(_in_any_case, places) if each), None)


def _in_any_case(path: Path) -> Path | None:
    siblings = sorted(path.parent.iterdir()) if path.parent.is_dir() else []
    found = [each for each in siblings if each.name.casefold() == path.name.casefold()]
    if found[1:]:
        raise BadInput(
            f"{found[0]} and {found[1]} differ only in letter case. "
            "Remove one, or name the inputs with --inputs."
        )
    return found[0] if found else None


def fed(case: Case, feed: FeedFile) -> Case:
    passed = [tensor for tensor in case.inputs if not tensor.constant]
    arrays = {t.name: feed.take(n, t.name, t.dtype, t.declared_shape) for n, t in enumerate(passed)}
    inputs = (
        t if t.constant else Input.of(t.name, arrays[t.name], symbols=t.symbols)
        for t in case.inputs
    )
    # What a script's reference gave is true only of the inputs that it had.
    case = case.edited(recorded=None) if case.program.oracle == "meaning" else case
    return case.but(inputs=tuple(inputs))


def fits(shape: Sequence[int], declared: Sequence[int | str]) -> bool:
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(isinstance(d, str) or d == e for e, d in pairs)


def _as(array: np.ndarray, dtype: str) -> np.ndarray | None:
    """numpy makes float64 and int64 unless it is told otherwise, so those stand for their kind."""
    element, given = dtypes.numpy_dtype(dtype), array.dtype.name
    # numpy saves the types that it does not know, such as bfloat16, as raw bytes.
    if array.dtype.kind == "V" and array.itemsize == element.itemsize and not hasattr(np, dtype):
        return array.view(element)
    if given not in (dtype, "int64", "float64" if dtypes.is_float(dtype) else dtype):
        return None
    with np.errstate(all="ignore"):
        converted = array.astype(element)
    is_kept = given != "int64" or (converted.astype("int64") == array).all()
    return converted if is_kept else None


def _read_numpy(path: Path) -> Feed:
    data = io.BytesIO(files.read_bytes(path))
    try:
        if path.suffix.lower() == ".npy":
            return {"arr_0": np.lib.format.read_array(data)}
        with zipfile.ZipFile(data) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > files.MAX_FILE_BYTES:
                raise BadInput(
                    f"{path} unpacks to {size} bytes; the limit is {files.MAX_FILE_BYTES}."
                )
            return {
                member[: -len(".npy")]: np.lib.format.read_array(archive.open(member))
                for member in archive.namelist()
                if member.lower().endswith(".npy") and not member.startswith("__MACOSX/")
            }
    except _UNREADABLE as error:
        raise BadInput(f"{path} is not a readable .npz or .npy file: {error}.") from None


def _read_tensor(path: Path, position: int) -> Feed:
    try:
        tensor = onnx.load_tensor_from_string(files.read_bytes(path))
        array = onnx.numpy_helper.to_array(tensor, str(path.parent))
    except _UNREADABLE as error:
        raise BadInput(f"{path} is not an ONNX tensor: {error}.") from None
    return dict.fromkeys(filter(None, (tensor.name, f"arr_{position}")), array)
