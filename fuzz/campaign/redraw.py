"""Any case of a run. Its number, the run's settings and its journal decide it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from fuzz.campaign.folder import RunFolder
from fuzz.campaign.steering import EPOCH
from generators.aim import as_emphasis
from generators.case import Case
from generators.plan import Emphasis
from triage import files
from triage.corpus.runs import CaseRecord
from triage.errors import BadInput


def case_of(folder: RunFolder, number: int) -> Case:
    if not folder.has_run:
        raise BadInput(f"{folder.path} holds no run.")
    if (kept := folder.path / f"cases/{number}.json").exists():
        return files.read_model(Case, kept)
    for record, emphasis in planned(folder):
        if record.case == number:
            return _drawn(folder, record, emphasis)
    raise BadInput(f"the run in {folder.path} has no case {number}.")


def planned(folder: RunFolder) -> Iterator[tuple[CaseRecord, Emphasis]]:
    """Each case, with the steering and the aim under which it was drawn."""
    emphasis = aim = as_emphasis(folder.settings().aim)
    for record in folder.records():
        if isinstance(record, CaseRecord):
            emphasis = emphasis if record.case % EPOCH else record.plan + aim
            yield record, emphasis


def is_as_recorded(record: CaseRecord, family: str, operators: Iterable[str]) -> bool:
    return (family, tuple(dict.fromkeys(operators))) == (record.family, record.operators)


def unkept_case(path: Path) -> Case | None:
    """For RUN/cases/N.json, where the run had no reason to write that file."""
    run = path.absolute().parent.parent
    is_named = path.absolute().parent.name == "cases" and path.stem.isdecimal()
    if not (is_named and run.is_dir()) or path.exists() or not RunFolder(run).has_run:
        return None
    return case_of(RunFolder(run), int(path.stem))


def _drawn(folder: RunFolder, record: CaseRecord, emphasis: Emphasis) -> Case:
    from generators.families import draw_case  # Hypothesis is slow to import.
    from generators.neighbours import draw_neighbour

    settings = folder.settings()
    place = settings.seed, record.case, settings.scale
    if settings.around:
        family, case = draw_neighbour(settings.around.centres, *place)
    else:
        family, case = draw_case(settings.families, *place, emphasis)
    if not is_as_recorded(record, family, case.program.operators()):
        raise BadInput(
            f"this tvm-fuzz draws another case {record.case} than the one that made {folder.path}."
        )
    return case.built_with(arch=settings.arch or case.build.arch)
