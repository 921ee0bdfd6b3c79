"""The options that several commands take. `list` imports them, so they need nothing slow."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

CORPUS = Path("corpus")

CORPUS_HELP = "Your corpus. The findings that ship with tvm-fuzz are read as well."
STATUSES = "new, open, fixed, ignored or duplicate."
CorpusFolder = Annotated[Path, Option("--corpus", metavar="DIR", help=CORPUS_HELP)]
Jobs = Annotated[
    int | None,
    Option(
        min=1, max=1024, metavar="N", help="Sandboxes. Default: one per core, as GPU memory allows."
    ),
]
Against = Annotated[
    str | None,
    Option(
        metavar="VERSION|DIR|none",
        help="The baseline. Default: the pinned TVM, wherever another or a patch is tested.",
    ),
]
Arch = Annotated[
    str,
    Option(
        metavar="sm_XX",
        show_default=False,
        help="Build every case for this architecture. On a GPU it must be the card's.",
    ),
]
SkipCode = Annotated[
    bool,
    Option("--skip-code", help="Run no script from the corpus, unless tvm-fuzz ships it."),
]
# For the commands that run no code from a corpus anyway.
NoCodeToSkip = Annotated[bool, Option("--skip-code", hidden=True)]
Json = Annotated[bool, Option("--json", help="Print JSON Lines and nothing else.")]
EntryId = Annotated[
    str, Argument(metavar="ID", help="An entry's id, or a part that fits only one.")
]
