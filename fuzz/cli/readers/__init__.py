"""A user's file as a case."""

from pathlib import Path

from fuzz.cli.readers import feeds, onnx_files
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import Request, Service
from generators.arithmetic import Undefined
from generators.case import Case
from oracles.outcome import Setup
from triage import files
from triage.corpus.entry import Entry
from triage.corpus.folders import ENTRY_FILE
from triage.corpus.store import Corpus, read_entry
from triage.errors import BadInput


def read_case(name: str, feed: Path | None, corpus: Corpus) -> Case | Path:
    """A TVMScript file comes back as its path: only a sandbox may run it."""
    path = Path(name)
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        return onnx_files.read_case(path, feed)
    if suffix == ".py":
        files.read_python(path)
        return path
    if suffix == ".json":
        data = files.parse_json(files.read_text(path), path)
        is_entry = isinstance(data, dict) and "signatures" in data
        case = (
            files.validate(Entry, data, path).case if is_entry else files.validate(Case, data, path)
        )
    elif (path / ENTRY_FILE).exists():
        case = read_entry(path).case
    elif path.exists():
        raise BadInput(f"{name} is not a .onnx, .json or .py file, or an entry's folder.")
    elif suffix or len(path.parts) > 1:
        raise BadInput(f"cannot read {name}: No such file or directory.")
    else:
        case = corpus.get(name).case
    case = feeds.fed(case, feed) if feed else case
    try:
        case.output_types()
    except Undefined as error:
        raise BadInput(f"{name} is not a valid case: {error}.") from None
    return case


def read_script(sandbox: Sandbox, path: Path, feed: Path | None, setup: Setup) -> Case:
    case = sandbox.call(Request(setup, Service.read_script, str(path), files.read_text(path)))
    return feeds.fed(case, feed) if feed else case
