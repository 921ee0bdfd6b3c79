"""A user's exported PyTorch program. Only its list of members is read here: a sandbox loads it."""

import re
import zipfile
from importlib.util import find_spec
from pathlib import Path

from fuzz.cli.dims import Dims
from fuzz.feeds import FeedFile, feed_beside
from fuzz.sandbox.messages import ExportOrder
from triage import files
from triage.errors import BadInput

SUFFIXES = (".pt2", ".pt", ".pth")
_GRAPH = re.compile(r"(.*/)?(models/[^/]+|serialized_exported_program)\.json")
_ADVICE = "Save the model with torch.export.save(torch.export.export(model, inputs), path)."


def read_order(path: Path, feed: FeedFile | None, dims: Dims) -> ExportOrder:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile:
        raise BadInput(f"{path} is not an exported program, or is cut short. {_ADVICE}") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None
    if not any(_GRAPH.fullmatch(each.filename) for each in members):
        is_pickle = any(each.filename.endswith("data.pkl") for each in members)
        what = ": torch.save or torch.jit.save wrote it, as for a state dict" * is_pickle
        raise BadInput(f"{path} is not an exported program{what}. {_ADVICE}")
    if (size := sum(each.file_size for each in members)) > files.MAX_FILE_BYTES:
        raise BadInput(f"{path} unpacks to {size} bytes; the limit is {files.MAX_FILE_BYTES}.")
    if not find_spec("torch"):
        raise BadInput(f"{path} needs PyTorch. Install tvm-fuzz with its `torch` extra.")
    return ExportOrder(str(path), feed or feed_beside(path), feed is None, dims=dims)
