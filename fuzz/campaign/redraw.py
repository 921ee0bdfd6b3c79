"""Any case of a run. Its number, the run's settings and its journal decide it."""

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
    plan: Emphasis = ()
    for record in folder.records():
        if isinstance(record, CaseRecord):
            plan = plan if record.case % EPOCH else record.plan
            if record.case == number:
                return _drawn(folder, record, plan)
    raise BadInput(f"the run in {folder.path} has no case {number}.")


def unkept_case(path: Path) -> Case | None:
    """For RUN/cases/N.json, where the run had no reason to write that file."""
    run = path.absolute().parent.parent
    is_named = path.absolute().parent.name == "cases" and path.stem.isdecimal()
    if not (is_named and run.is_dir()) or path.exists() or not RunFolder(run).has_run:
        return None
    return case_of(RunFolder(run), int(path.stem))


def _drawn(folder: RunFolder, record: CaseRecord, plan: Emphasis) -> Case:
    from generators.families import draw_case  # Hypothesis is slow to import.
    from generators.neighbours import draw_neighbour

    settings = folder.settings()
    emphasis = plan + as_emphasis(settings.aim)
    place = settings.seed, record.case, settings.scale
    if settings.around:
        family, case = draw_neighbour(settings.around.centres, *place)
    else:
        family, case = draw_case(settings.families, *place, emphasis)
    if (family, tuple(dict.fromkeys(case.program.operators()))) != (
        record.family,
        record.operators,
    ):
        raise BadInput(
            f"this tvm-fuzz draws another case {record.case} than the one that made {folder.path}."
        )
    return case.built_with(arch=settings.arch or case.build.arch)
