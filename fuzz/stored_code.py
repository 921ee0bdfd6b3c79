"""Says which of a corpus's scripts and patches a command may run, or leaves them out."""

from collections.abc import Iterable, Sequence

from fuzz.output import note
from generators.case import Case
from oracles.outcome import Patch
from triage.corpus.entry import Entry
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus, read_entry


def may_run(where: str, case: Case, patches: Iterable[Patch], *, skip: bool) -> bool:
    code = ["a script"] * case.program.is_code + [f"the patch {patch.name}" for patch in patches]
    if code and skip:
        note(f"skipping {where}, which holds {' and '.join(code)}")
    elif code:
        note(f"about to run {' and '.join(code)} from {where}, which tvm-fuzz does not ship")
    return not (code and skip)


def runnable(
    entries: Iterable[Entry], corpus: Corpus, *, skip: bool, with_patches: bool = False
) -> Sequence[Entry]:
    def code_of(entry: Entry) -> tuple[object, tuple[Patch, ...]]:
        program = entry.case.program
        return program.is_code and program, entry.found_with.patches * with_patches

    def is_trusted(entry: Entry) -> bool:
        shipped = SHIPPED / entry.id
        # `mark` makes a copy of a shipped entry, with the same code in it.
        return not any(code_of(entry)) or (
            shipped.is_dir() and code_of(read_entry(shipped)) == code_of(entry)
        )

    return [
        entry
        for entry in entries
        if is_trusted(entry)
        or may_run(str(corpus.folders[entry.id]), entry.case, code_of(entry)[1], skip=skip)
    ]


def skipped_ids(corpus: Corpus, *, skip: bool) -> set[str]:
    """For a command that runs an entry only to see whether a failure is the same bug."""
    kept = runnable(corpus.entries.values(), corpus, skip=skip)
    return corpus.entries.keys() - {entry.id for entry in kept}
