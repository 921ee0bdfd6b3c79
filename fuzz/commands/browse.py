"""`tvm-fuzz list`, `show` and `mark`. They must answer at once, so they import little."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import get_args

from fuzz.output import emit, note, say
from triage.corpus import Corpus
from triage.entry import Entry, Status
from triage.errors import BadInput
from triage.outcome import Kind
from triage.reports import listing
from triage.reports.document import Block, Code, Heading, Link, link, paragraph
from triage.reports.entries import entry_blocks
from triage.reports.text import to_text


def list_entries(
    statuses: Sequence[str], kinds: Sequence[str], culprit: str, corpus_folder: Path, as_json: bool
) -> int:
    _require_among("status", statuses, get_args(Status))
    _require_among("kind", kinds, get_args(Kind))
    corpus = Corpus(corpus_folder)
    entries = [
        entry
        for entry in sorted(corpus.entries.values(), key=listing.urgency)
        if (not statuses or entry.status in statuses)
        and (not kinds or entry.kind in kinds)
        and culprit.lower() in listing.culprit(entry).lower()
    ]
    if as_json:
        for entry in entries:
            emit(listing.entry_line(entry))
    elif entries:
        say(to_text([listing.entries_table(entries)]))
    else:
        note("No entry matches." if corpus.entries else "The corpus has no entries.")
    return name_damaged(corpus)


def show(wanted: str, corpus_folder: Path, as_json: bool) -> int:
    corpus = Corpus(corpus_folder)
    entry = corpus.get(wanted)
    folder = corpus.folders[entry.id]
    if as_json:
        emit(listing.entry_line(entry) | entry.model_dump(mode="json") | {"folder": str(folder)})
    else:
        where: list[Block] = [Heading("Folder"), paragraph(Code(folder))]
        say(to_text([Heading(entry.title), *entry_blocks(entry), *where]))
    return 0


def mark(
    wanted: str,
    status: str,
    note_text: str | None,
    upstream: str | None,
    corpus_folder: Path,
    as_json: bool,
) -> int:
    """A note or a link that is not given is kept; an empty one is taken away."""
    _require_among("status", [status], get_args(Status))
    if upstream and not isinstance(link(upstream), Link):
        raise BadInput(f'--upstream "{upstream}" is not an http or https link.')
    # Bytes of another encoding arrive as lone surrogates, which JSON cannot store.
    if note_text and any("\ud800" <= character <= "\udfff" for character in note_text):
        raise BadInput("--note is not UTF-8 text.")
    given = {"status": status, "note": note_text and note_text.strip(), "upstream": upstream}

    def marked(entry: Entry) -> Entry:
        entry = entry.but(**{name: value for name, value in given.items() if value is not None})
        if entry.status == "ignored" and not entry.note.strip():
            raise BadInput("`ignored` needs a reason: add --note TEXT.")
        return entry

    corpus = Corpus(corpus_folder)
    # Tried first, since updating makes the corpus's folder.
    entry = marked(corpus.get(wanted))
    entry = corpus.update(entry.id, marked)
    emit(listing.entry_line(entry)) if as_json else say(f"{entry.id}: {entry.status}")
    return 0


def name_damaged(corpus: Corpus) -> int:
    """Returns the exit status."""
    for problem in corpus.damaged.values():
        note(f"error: {problem}")
    return 2 if corpus.damaged else 0


def _require_among(what: str, given: Sequence[str], known: Collection[str]) -> None:
    if unknown := set(given) - set(known):
        raise BadInput(f'there is no {what} "{min(unknown)}" (there are: {", ".join(known)}).')
