"""Which entries hold Python that someone other than tvm-fuzz's authors may have written."""

from oracles.outcome import Patch
from triage.corpus.entry import Entry
from triage.corpus.folders import SHIPPED
from triage.corpus.store import read_entry


def has_foreign_code(entry: Entry, *, with_patches: bool = False) -> bool:
    def code_of(each: Entry) -> list[object]:
        cases = filter(None, (each.case, each.nearest_pass))
        patches: tuple[Patch, ...] = each.found_with.patches * with_patches
        # As text, since an input may hold a NaN.
        return [*(case.model_dump_json() for case in cases if case.program.is_code), *patches]

    shipped = SHIPPED / entry.id
    # `mark` makes a copy of a shipped entry, with the same code in it.
    return bool(code := code_of(entry)) and not (
        shipped.is_dir() and code_of(read_entry(shipped)) == code
    )
