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

EntryIds = Annotated[
    list[str], Argument(metavar="ID...", help="Each an entry's id, or a part that fits only one.")
]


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
    wanted: EntryIds,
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
    named = [corpus.get(each) for each in wanted]
    # Any other status is the bug's, and so belongs to the entry that stands for the bug.
    entries = named if status == "duplicate" else map(corpus.survivor, named)
    # All are tried first, so that one which cannot be marked leaves the corpus as it was.
    for entry_id in dict.fromkeys([marked(each).id for each in entries]):
        entry = corpus.update(entry_id, marked)
        if as_json:
            emit(Headline.of(entry.model_dump()).as_json())
        else:
            say(f"{entry.id}: {entry.status}")
    return 0


def merge(
    wanted: EntryIds,
    into: Annotated[str, Argument(metavar="INTO", help="The entry that stands for them all.")],
    corpus_folder: CorpusFolder = CORPUS,
    as_json: Json = False,
) -> int:
    corpus = Corpus(corpus_folder)
    ids = [*dict.fromkeys(corpus.get(each).id for each in wanted)]
    survivor = corpus.merge(ids, corpus.get(into).id)
    if as_json:
        emit(Headline.of(survivor.model_dump()).as_json())
    else:
        say("\n".join(f"{each}: merged into {survivor.id}" for each in ids))
    return 0
