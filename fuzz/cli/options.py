"""The options that several commands take. `list` imports them, so they need nothing slow."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

CORPUS = Path("corpus")


class DeviceChoice(StrEnum):
    auto = "auto"
    sim = "sim"
    gpu = "gpu"


CORPUS_HELP = "Your corpus. The findings that ship with tvm-fuzz are read as well."
STATUSES = "new, open, fixed, ignored or duplicate."
CorpusFolder = Annotated[Path, Option("--corpus", metavar="DIR", help=CORPUS_HELP)]
DeviceOption = Annotated[
    DeviceChoice, Option(help="auto is the GPU if there is one, else the simulator.")
]
Stock = Annotated[bool, Option("--stock", help="Leave out our fixes to TVM.")]
Fixes = Annotated[bool, Option("--fixes", help="Apply our fixes even with --tvm DIR.")]
Patches = Annotated[
    list[Path] | None,
    Option("--patch", metavar="FILE", help="Run this after `import tvm`. Repeatable."),
]
Tvm = Annotated[
    str | None,
    Option(
        metavar="VERSION|DIR", help="Another release, a built checkout or a virtual environment."
    ),
]
Jobs = Annotated[
    int | None,
    Option(
        min=1, max=1024, metavar="N", help="Sandboxes. Default: one per core, at most 8 per GPU."
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines and nothing else.")]
EntryId = Annotated[
    str, Argument(metavar="ID", help="An entry's id, or a part that fits only one.")
]
