"""`tvm-fuzz list`. It must answer at once, so it reads only the fields that it prints."""

import contextlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Annotated, get_args

from typer import Option

from fuzz.cli.options import CORPUS, STATUSES, CorpusFolder, Json
from fuzz.output import emit, note, say
from oracles.verdicts import Kind
from triage.corpus import folders
from triage.corpus.folders import Status
from triage.errors import BadInput
from triage.reports.harm import WORDS, is_release
from triage.reports.listing import ORDERS, Headline, headlines_table
from triage.reports.text import to_text

_HARMS = [word for pair in WORDS for word in pair]


def list_entries(
    statuses: Annotated[
        list[str] | None, Option("--status", metavar="STATUS", help=f"{STATUSES} Repeatable.")
    ] = None,
    kinds: Annotated[
        list[str] | None,
        Option("--kind", metavar="KIND", help="Such as crash or wrong-result. Repeatable."),
    ] = None,
    culprit: Annotated[str, Option(metavar="TEXT", help="A part of the culprit's name.")] = "",
    harms: Annotated[
        list[str] | None,
        Option(
            "--harm", metavar="WORD", help=f"{', '.join(_HARMS)}. Repeatable, and all must fit."
        ),
    ] = None,
    release: Annotated[
        str, Option(metavar="VERSION", help="Only the bugs seen on this release, such as 0.26.")
    ] = "",
    sort: Annotated[str, Option(metavar="ORDER", help=f"{', '.join(ORDERS)}.")] = "status",
    corpus_folder: CorpusFolder = CORPUS,
    as_json: Json = False,
) -> int:
    if corpus_folder != CORPUS and not corpus_folder.exists():
        note(
            f"warning: there is no folder {corpus_folder}, so these are the shipped entries alone."
        )
    require_among("status", statuses or (), get_args(Status))
    require_among("kind", kinds or (), get_args(Kind))
    require_among("harm", harms or (), _HARMS)
    require_among("order", [sort], ORDERS)
    every, problems = _headlines(corpus_folder)
    ids = {line.id for line in every}
    lines = [
        line
        for line in sorted(every, key=lambda line: (ORDERS[sort](line), line.id))
        if (line.status in statuses if statuses else line.merged_into not in ids)
        and (not kinds or line.kind in kinds)
        and culprit.lower() in (line.culprit or "").lower()
        and all(word in str(line.harm) for word in harms or ())
        and (not release or any(_is_of(release, each) for each in line.releases))
    ]
    if as_json:
        for line in lines:
            emit(line.as_json())
    elif lines:
        say(to_text([headlines_table(lines)]))
    else:
        note("No entry matches." if every else "The corpus has no entries.")
    return name_damaged(problems)


def _headlines(corpus_folder: Path) -> tuple[Collection[Headline], Collection[str]]:
    """With what is wrong with the entries that cannot be read."""
    found = [each for root in folders.roots(corpus_folder) for each in folders.entry_folders(root)]
    with contextlib.suppress(BadInput, ValueError):
        lines = {
            folder.name: Headline.of(folders.read_data(folder / folders.ENTRY_FILE))
            for folder in found
        }
        if all(line.id == name for name, line in lines.items()):
            return lines.values(), ()
    # Only the whole model can say just what is wrong.
    from triage.corpus.store import Corpus

    corpus = Corpus(corpus_folder)
    return [Headline.of(e.model_dump()) for e in corpus.entries.values()], corpus.damaged.values()


def name_damaged(problems: Iterable[str]) -> int:
    """Returns the exit status."""
    status = 0
    for problem in problems:
        note(f"error: {problem}")
        status = 2
    return status


def require_among(what: str, given: Sequence[str], known: Collection[str]) -> None:
    if unknown := set(given) - set(known):
        raise BadInput(f'there is no {what} "{min(unknown)}" (there are: {", ".join(known)}).')


def _is_of(release: str, label: str) -> bool:
    """A changed TVM is found only by its whole label."""
    return label == release or (is_release(label) and label.startswith(f"{release}."))
