"""Input values from a user: an `.npz` file, or an ONNX `test_data_set` folder."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from generators import dtypes
from generators.case import Case, Feed
from generators.inputs import Input
from triage import files
from triage.errors import BadInput


def read_feed(path: Path, names: Sequence[str]) -> Feed:
    """`names` are the program's inputs in order, for values that come without a name."""
    return _read_folder(path, names) if path.is_dir() else _read_npz(path, names)


def take(
    feed: Feed, path: Path, name: str, dtype: str, shape: Sequence[int | str] | None
) -> np.ndarray:
    """The array for one input. A string in `shape` is an extent that may be anything."""
    if name not in feed:
        raise BadInput(
            f'{path} has no array for input "{name}" (it has: {", ".join(feed) or "none"}). '
            "Rename it, or leave out --inputs to have inputs made."
        )
    array, element = feed[name], dtypes.numpy_dtype(dtype)
    # numpy saves the types that it does not know, such as bfloat16, as raw bytes.
    if array.dtype.kind == "V" and array.itemsize == element.itemsize and not hasattr(np, dtype):
        array = array.view(element)
    if array.dtype.name != dtype:
        raise BadInput(f'{path}: "{name}" is {array.dtype.name}, and the program takes {dtype}.')
    if shape is not None and not _fits(array.shape, shape):
        raise BadInput(f'{path}: "{name}" has shape {list(array.shape)}, not {list(shape)}.')
    return array.astype(element)


def fed(case: Case, path: Path) -> Case:
    feed = read_feed(path, [tensor.name for tensor in case.inputs if not tensor.constant])
    inputs = tuple(
        t
        if t.constant
        else Input.of(
            t.name, take(feed, path, t.name, t.dtype, t.declared_shape), symbols=t.symbols
        )
        for t in case.inputs
    )
    return case.but(inputs=inputs)


def _fits(shape: Sequence[int], declared: Sequence[int | str]) -> bool:
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(isinstance(d, str) or d == e for e, d in pairs)


def _read_npz(path: Path, names: Sequence[str]) -> Feed:
    data = files.read_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > files.MAX_FILE_BYTES:
                raise BadInput(
                    f"{path} unpacks to {size} bytes; the limit is {files.MAX_FILE_BYTES}."
                )
            feed = {
                member.removesuffix(".npy"): np.lib.format.read_array(archive.open(member))
                for member in archive.namelist()
                if member.endswith(".npy") and not member.startswith("__MACOSX/")
            }
    except (
        zipfile.BadZipFile,
        zlib.error,
        ValueError,
        EOFError,
        MemoryError,
        RuntimeError,
    ) as error:
        raise BadInput(f"{path} is not a readable .npz file: {error}.") from None
    # np.savez(file, a, b) numbers its arrays.
    numbered = [f"arr_{n}" for n in range(len(names))]
    return dict(zip(names, feed.values(), strict=True)) if list(feed) == numbered else feed


def _read_folder(path: Path, names: Sequence[str]) -> Feed:
    feed = {}
    for n, name in enumerate(names):
        file = path / f"input_{n}.pb"
        try:
            tensor = onnx.load_tensor_from_string(files.read_bytes(file))
            array = onnx.numpy_helper.to_array(tensor, str(path))
        except (
            DecodeError,
            ValueError,
            TypeError,
            KeyError,
            onnx.checker.ValidationError,
        ) as error:
            raise BadInput(f"{file} is not an ONNX tensor: {error}.") from None
        feed[tensor.name if tensor.name in names else name] = array
    return feed
