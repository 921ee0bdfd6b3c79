"""Says which of a corpus's scripts and patches a command is about to run, or leaves them out."""

from collections.abc import Iterable, Sequence

from fuzz.output import note
from triage.corpus.code import has_foreign_code
from triage.corpus.entry import Entry
from triage.corpus.store import Corpus


def runnable(
    entries: Iterable[Entry], corpus: Corpus, *, skip: bool, with_patches: bool = False
) -> Sequence[Entry]:
    """For a command that is asked to run these very entries."""

    def may_run(entry: Entry) -> bool:
        patches = entry.found_with.patches * with_patches
        code = ["a script"] * entry.case.program.is_code + [f"the patch {p.name}" for p in patches]
        if not (code and has_foreign_code(entry, with_patches=with_patches)):
            return True
        what, where = " and ".join(code), corpus.folders[entry.id]
        if skip:
            note(f"skipping {where}, which holds {what}")
        else:
            note(f"about to run {what} from {where}, which tvm-fuzz does not ship")
        return not skip

    return list(filter(may_run, entries))
