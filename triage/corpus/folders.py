"""Where entries lie on disk, and what `list` reads of them before any model is made."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from triage import files
from triage.corpus.upgrade import FORMAT, upgraded
from triage.errors import BadInput

Status = Literal["new", "open", "fixed", "ignored", "duplicate"]

ENTRY_FILE = "entry.json"
_IN_WHEEL = Path(__file__).parents[1] / "known"
SHIPPED = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "corpus"


def roots(corpus: Path, *, with_shipped: bool = True) -> list[Path]:
    """An entry in a later one takes the place of its namesake in an earlier one."""
    if corpus.exists() and not corpus.is_dir():
        raise BadInput(f"the corpus {corpus} is not a folder.")
    return [SHIPPED, corpus] if with_shipped and SHIPPED.resolve() != corpus.resolve() else [corpus]


def entry_folders(root: Path) -> Iterator[Path]:
    try:
        paths = sorted(root.iterdir()) if root.is_dir() else []
    except OSError as error:
        raise BadInput(f"cannot read the corpus {root}: {error.strerror}.") from None
    return (path for path in paths if not path.name.startswith((".", "_")) and path.is_dir())


def read_data(path: Path) -> Any:
    """A JSON file of a corpus or a run, in the latest format."""
    data = files.parse_json(files.read_text(path), path)
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise BadInput(f"{path} has format {data['format']}: it needs a newer tvm-fuzz.")
    return upgraded(data)
