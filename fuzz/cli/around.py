"""`run --around`."""

from collections.abc import Sequence
from typing import Annotated

from typer import Option

from fuzz.campaign.around import replay
from fuzz.fixes import catalogue
from fuzz.output import note
from fuzz.sandbox.pool import Pool
from fuzz.stored_code import runnable
from generators.family_rows import FAMILIES
from triage.corpus.entry import Entry
from triage.corpus.runs import Around, Settings
from triage.corpus.store import Corpus
from triage.errors import BadInput, BrokenEnvironment
from triage.reports.around import STATES

AroundId = Annotated[
    str | None,
    Option("--around", metavar="ID", help="Replay this entry, then draw its neighbours."),
]
# Enough to meet, 99 times in 100, what one neighbour in 40 has, or one in 20 of a slow family.
_NEIGHBOURS, _SLOW_NEIGHBOURS = 200, 100


def entries_of(name: str, corpus: Corpus, *, skip_code: bool, is_local: bool) -> list[Entry]:
    """The entry that has the bug, then those that were merged into it."""
    from generators.neighbours.afresh import family_of  # Hypothesis is slow to import.

    own = corpus.survivor(corpus.get(name))
    merged = [e for e in corpus.entries.values() if e is not own and corpus.survivor(e) is own]
    if not family_of(own.case):
        raise BadInput(f"no family draws programs like that of {name}. Use `replay {name}`.")
    entries = [*runnable([own, *merged], corpus, skip=skip_code)]
    for entry in [each for each in entries if is_local and each.case.program.lack]:
        note(f"skipping {entry.id}: {entry.case.program.lack}")
        entries.remove(entry)
    if own not in entries:
        raise BadInput(f"--around has to run the case of {own.id}.")
    return entries


def around_of(name: str, entries: Sequence[Entry]) -> Around:
    from generators.neighbours.afresh import family_of

    ids, causes = [each.id for each in entries], {e.cause.fix for e in entries if e.cause}
    fixes = (
        fix
        for fix, source in catalogue().items()
        if not source.is_witness
        and (fix in causes or any(each.endswith(f"-{source.entry}") for each in ids))
    )
    centres = {each.id: each.case for each in entries if family_of(each.case)}
    return Around(
        name=name,
        id=ids[0],
        fixes=tuple(fixes),
        families=tuple({family_of(case): None for case in centres.values()}),
        centres=tuple(centres.values()),
    )


def default_cases(around: Around) -> int:
    return _SLOW_NEIGHBOURS if FAMILIES[around.families[0]].is_slow else _NEIGHBOURS


def replayed(settings: Settings, entries: Sequence[Entry], pool: Pool) -> Settings:
    assert settings.around is not None
    if settings.around.fixes:
        note(f"without its own fix: {', '.join(settings.around.fixes)}")
    rows = []
    for future in [pool.submit(replay, entry, settings.setup) for entry in entries]:
        rows.append(row := future.result())
        if row.verdict == "harness-error":
            raise BrokenEnvironment(f"{row.id} cannot be replayed: {row.outcome}")
        note(f"{row.id}: {STATES[row.state]} ({row.outcome})")
    return settings.but(around=settings.around.but(entries=tuple(rows)))
