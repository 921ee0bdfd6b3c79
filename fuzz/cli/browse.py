"""`tvm-fuzz show`, `mark` and `merge`."""

from typing import Annotated, get_args

from typer import Argument, Option

from fuzz.cli.listing import require_among
from fuzz.cli.options import CORPUS, STATUSES, CorpusFolder, EntryId, Json
from fuzz.output import emit, say
from triage.corpus.entry import Entry
from triage.corpus.folders import Status
from triage.corpus.store import Corpus
from triage.errors import BadInput
from triage.reports.document import Block, Code, Heading, Link, link, paragraph
from triage.reports.entries import entry_blocks
from triage.reports.listing import Headline
from triage.reports.text import to_text


def show(wanted: EntryId, corpus_folder: CorpusFolder = CORPUS, as_json: Json = False) -> int:
    corpus = Corpus(corpus_folder)
    entry = corpus.get(wanted)
    folder = corpus.folders[entry.id]
    if as_json:
        data = entry.model_dump(mode="json")
        emit(Headline.of(data).as_json() | data | {"folder": str(folder)})
    else:
        where: list[Block] = [Heading("Folder"), paragraph(Code(folder))]
        say(to_text([Heading(entry.title), *entry_blocks(entry), *where]))
    return 0


def mark(
    wanted: EntryId,
    status: Annotated[str, Argument(metavar="STATUS", help=STATUSES)],
    note_text: Annotated[
        str | None,
        Option("--note", metavar="TEXT", help="Why. `ignored` and `duplicate` need one."),
    ] = None,
    upstream: Annotated[str | None, Option(metavar="URL", help="Its issue or its fix.")] = None,
    corpus_folder: CorpusFolder = CORPUS,
    as_json: Json = False,
) -> int:
    """A note or a link that is not given is kept; an empty one is taken away."""
    require_among("status", [status], get_args(Status))
    if upstream and not isinstance(link(upstream), Link):
        raise BadInput(f'--upstream "{upstream}" is not an http or https link.')
    # Bytes of another encoding arrive as lone surrogates, which JSON cannot store.
    if note_text and any("\ud800" <= character <= "\udfff" for character in note_text):
        raise BadInput("--note is not UTF-8 text.")
    given = {"status": status, "note": note_text and note_text.strip(), "upstream": upstream}

    def marked(entry: Entry) -> Entry:
        entry = entry.but(**{name: value for name, value in given.items() if value is not None})
        if entry.status in ("ignored", "duplicate") and not entry.note.strip():
            raise BadInput(f"`{entry.status}` needs a reason: add --note TEXT.")
        return entry

    corpus = Corpus(corpus_folder)
    entry = corpus.get(wanted)
    # Any other status is the bug's, and so belongs to the entry that stands for the bug.
    entry = entry if status == "duplicate" else corpus.survivor(entry)
    # Tried first, since updating makes the corpus's folder.
    marked(entry)
    entry = corpus.update(entry.id, marked)
    if as_json:
        emit(Headline.of(entry.model_dump()).as_json())
    else:
        say(f"{entry.id}: {entry.status}")
    return 0


def merge(
    wanted: EntryId,
    into: Annotated[str, Argument(metavar="INTO", help="The entry that stands for both.")],
    corpus_folder: CorpusFolder = CORPUS,
    as_json: Json = False,
) -> int:
    corpus = Corpus(corpus_folder)
    entry = corpus.get(wanted)
    survivor = corpus.merge(entry.id, corpus.get(into).id)
    if as_json:
        emit(Headline.of(survivor.model_dump()).as_json())
    else:
        say(f"{entry.id}: merged into {survivor.id}")
    return 0
