"""A user's file as a case."""

import contextlib
import re
import resource
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from fuzz.campaign.backlog import Failure
from fuzz.campaign.redraw import unkept_case
from fuzz.cli.dims import Dims
from fuzz.cli.readers import onnx_files, pt2_files, suites
from fuzz.feeds import FeedFile, fed, feed_beside
from fuzz.sandbox.messages import ExportOrder, ScriptOrder
from generators.arithmetic import Undefined
from generators.case import Case
from generators.inputs import MAX_ELEMENTS
from oracles.outcome import Outcome
from triage import files
from triage.corpus.entry import Entry
from triage.corpus.folders import ENTRY_FILE
from triage.corpus.store import Corpus, read_entry
from triage.errors import BadInput

# In bytes. It is room for a few tensors at the limit.
_MOST_MEMORY = 32 * MAX_ELEMENTS


class Read(NamedTuple):
    # An outcome, for a valid file that cannot be judged.
    content: Case | ScriptOrder | ExportOrder | Outcome
    # Where they come from. Only running a script tells that, and the names of its dimensions.
    inputs: str = ""
    dimensions: Collection[str] = ()


def read(name: str, feed: FeedFile | None, corpus: Corpus, dims: Dims) -> Read:
    """A Python file is not run, nor a .pt2 file loaded: only a sandbox may do that."""
    if (whole := re.fullmatch(r"(.+?\.py)::(.+)", name)) and not Path(name).exists():
        return Read(_suite(whole[1], feed, dims)._replace(chosen=whole[2]))
    path = Path(name)
    suffix = path.suffix.lower()
    if suffix == ".py":
        text = files.read_python(path)
        if suites.is_suite(path, text):
            return Read(_suite(name, feed, dims))
        return Read(ScriptOrder(name, text, feed or feed_beside(path), feed is None, dims=dims))
    if suffix in pt2_files.SUFFIXES:
        return Read(pt2_files.read_order(path, feed, dims))
    if suffix == ".json" and (drawn := unkept_case(path)):
        case = drawn
    elif suffix == ".json":
        data = files.parse_json(files.read_text(path), path)
        keys = data.keys() if isinstance(data, dict) else set()
        if "graph" in keys:
            return _read_model(path, feed, dims)
        if "case" in keys:
            holder = Entry if "signatures" in keys else Failure
            case = files.validate(holder, data, path).case  # type: ignore[attr-defined]
        else:
            case = files.validate(Case, data, path)
    elif suffix in onnx_files.FORMATS:
        return _read_model(path, feed, dims)
    elif (path / ENTRY_FILE).exists():
        case = read_entry(path).case
    elif path.exists():
        raise BadInput(
            f"{name} is not an ONNX model, a .pt2, .json or .py file, or an entry's folder."
        )
    elif suffix or len(path.parts) > 1:
        raise BadInput(f"cannot read {name}: No such file or directory.")
    else:
        case = corpus.get(name).case
    return Read(
        _valid(name, fed(case, feed) if feed else case), str(feed.path) if feed else "its own"
    )


def _suite(name: str, feed: FeedFile | None, dims: Dims) -> ScriptOrder:
    return ScriptOrder(name, files.read_python(Path(name)), feed, dims=dims, is_suite=True)


def _read_model(path: Path, feed: FeedFile | None, dims: Dims) -> Read:
    dimensions = onnx_files.dimension_names(path) if dims else set()
    feed = feed or feed_beside(path, path.parent / "test_data_set_0")
    try:
        case = onnx_files.read_case(path, feed, dims=dims)
    except onnx_files.OutOfScope as error:
        return Read(Outcome(verdict="inconclusive", message=str(error)), dimensions=dimensions)
    return Read(case, str(feed.path) if feed else "made", dimensions)


def _valid(name: str, case: Case) -> Case:
    try:
        with _bounded_memory():
            case.output_types()
    except Undefined as error:
        raise BadInput(f"{name} is not a valid case: {error}.") from None
    except MemoryError:
        raise BadInput(
            f"{name} makes too large a tensor; the limit is {MAX_ELEMENTS} elements."
        ) from None
    return case


@contextlib.contextmanager
def _bounded_memory() -> Iterator[None]:
    """So that numpy refuses a huge tensor at once, on a machine that would try to hold it."""
    before = soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    bounded = _MOST_MEMORY if soft == resource.RLIM_INFINITY else soft
    resource.setrlimit(resource.RLIMIT_DATA, (bounded, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
