"""`tvm-fuzz report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fuzz.campaign.folder import RunFolder
from fuzz.campaign.tally import Tally
from fuzz.cli.listing import name_damaged
from fuzz.cli.options import CORPUS
from fuzz.fixes import catalogue
from fuzz.output import note, say
from triage import files
from triage.corpus.runs import Summary
from triage.corpus.store import Corpus
from triage.errors import BadInput
from triage.reports.page import page_html


def report(
    wanted: Annotated[
        str | None, Argument(metavar="[ID]", help="Default: a page for the whole corpus.")
    ] = None,
    run: Annotated[Path | None, Option(metavar="DIR", help="Put this run on the page.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Default: standard output, or report.html.")
    ] = None,
    corpus_folder: Annotated[
        Path | None, Option("--corpus", metavar="DIR", help="Default: the run's own, else corpus.")
    ] = None,
    as_test: Annotated[
        bool, Option("--pytest", help="Write the entry as a test for TVM's own suite.")
    ] = False,
) -> int:
    default = CORPUS
    if out and out.is_dir():
        raise BadInput(f"cannot write {out}: it is a folder.")
    if out and not out.parent.is_dir():
        raise BadInput(f"cannot write {out}: there is no folder {out.parent}.")
    if wanted is not None:
        if run:
            raise BadInput("give an ID or --run, not both.")
        return _issue(wanted, Corpus(corpus_folder or default), out, as_test)
    if as_test:
        raise BadInput("--pytest needs an entry: give its ID.")
    folder = RunFolder(run) if run else None
    if folder and not folder.has_run:
        raise BadInput(f"{run} holds no run.")
    if folder and (its_own := Path(folder.settings().corpus)).is_dir():
        default = its_own
    corpus = Corpus(corpus_folder or default)
    summary = _summary(folder, corpus) if folder else None
    _write(out or Path("report.html"), page_html(corpus, summary))
    return name_damaged(corpus.damaged.values())


def _issue(wanted: str, corpus: Corpus, out: Path | None, as_test: bool) -> int:
    from triage.reports.as_pytest import pytest_source
    from triage.reports.issue import issue_markdown

    entry = corpus.get(wanted)
    folder, fix = corpus.folders[entry.id], entry.cause and catalogue().get(entry.cause.fix)
    idea = fix.repair if fix else ""
    text = pytest_source(entry, folder) if as_test else issue_markdown(entry, folder, idea)
    _write(out, text) if out else say(text.rstrip())
    return 0


def _summary(folder: RunFolder, corpus: Corpus) -> Summary:
    """A run that was killed has no summary, or the one from before it was resumed."""
    tally = Tally(folder.settings(), corpus)
    for record in folder.records():
        tally.add(record)
    if (folder.path / "summary.json").exists():
        stored = folder.summary()
        if stored.cases >= tally.cases and stored.elapsed_s >= tally.elapsed_s:
            return stored
    return tally.summary(interrupted=True)


def _write(path: Path, text: str) -> None:
    # Replacing a device or a pipe, such as /dev/stdout, would destroy it.
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8")
    else:
        files.write_atomically(path.resolve(), text)
    note(f"wrote {path}")
