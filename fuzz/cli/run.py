"""`tvm-fuzz run`."""

import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, NamedTuple

from typer import Option

from fuzz.campaign import since
from fuzz.campaign.coordinator import Coordinator
from fuzz.campaign.folder import RunFolder
from fuzz.campaign.progress import Progress
from fuzz.campaign.proofs import proven
from fuzz.cli import CLOSED_PIPE, STARTED, on_stop_signals
from fuzz.cli.aim import Dtypes, Ops, Passes, Rules, read_aim, require_reachable
from fuzz.cli.around import AroundId, around_of, default_cases, entries_of, replayed
from fuzz.cli.options import CORPUS, CORPUS_HELP, Against, Arch, Jobs, Json, SkipCode
from fuzz.cli.sandboxes import SetupOptions, local_pool, with_setup_options
from fuzz.devices import DEVICES, require_arch
from fuzz.durations import parse_duration
from fuzz.fixes import catalogue
from fuzz.output import emit, note, reader_gone, say
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.owners import OwnerApart
from fuzz.sandbox.pool import Pool
from fuzz.sandbox.selftest import checked_environment
from generators.family_rows import FAMILIES
from oracles.outcome import IMPORTED, Environment, Setup
from triage import files
from triage.corpus.runs import Around, Settings, Summary, TriageRecord
from triage.corpus.store import Corpus
from triage.errors import BadInput, BrokenEnvironment
from triage.reports.document import counted
from triage.reports.junit import run_junit
from triage.reports.markdown import to_markdown
from triage.reports.page import page_html
from triage.reports.summary import summary_blocks
from triage.reports.text import to_text


class _Choices(NamedTuple):
    """With the setup, they decide which cases a run draws."""

    seed: int | None
    families: Sequence[str]
    reduce: bool
    steer: bool
    aim: dict[str, tuple[str, ...]]
    arch: str
    reach: bool
    quick: bool
    around: Around | None = None


@with_setup_options
def run(
    options: SetupOptions,
    duration: Annotated[
        str | None, Option("--time", metavar="8h", help="Stop after this long.")
    ] = None,
    cases: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after this many cases.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="S", help="Default: a fresh one, printed.")] = None,
    family: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"{', '.join(FAMILIES)}. Repeatable."),
    ] = None,
    entry_id: AroundId = None,
    ops: Ops = None,
    rules: Rules = None,
    passes: Passes = None,
    dtypes: Dtypes = None,
    against: Against = None,
    arch: Arch = "",
    jobs: Jobs = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder. Default: under ./runs.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    previous: Annotated[
        Path | None,
        Option(metavar="DIR", help="Say what TVM has broken and mended since this run."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDR", help="Run on this Dask cluster.")
    ] = None,
    no_reduce: Annotated[
        bool, Option("--no-reduce", help="Keep failing cases in the run's folder, unreduced.")
    ] = False,
    no_steer: Annotated[
        bool, Option("--no-steer", help="Keep the usual weights, whatever the run has met.")
    ] = False,
    full: Annotated[
        bool, Option("--full", help="Give every case TVM's real headers and its own JIT.")
    ] = False,
    reach: Annotated[
        bool, Option("--reach", help="Record which parts of TVM the cases reach. It is slower.")
    ] = False,
    corpus_folder: Annotated[
        Path | None, Option("--corpus", metavar="DIR", help=f"{CORPUS_HELP}  [default: corpus]")
    ] = None,
    skip_code: SkipCode = False,
    as_json: Json = False,
) -> int:
    aim = read_aim({"op": ops, "rule": rules, "pass": passes, "dtype": dtypes})
    choices = _Choices(seed, family or (), not no_reduce, not no_steer, aim, arch, reach, not full)
    seconds = parse_duration(duration, "--time") if duration is not None else None
    if seconds and cases:
        raise BadInput("give --time or --cases, not both.")
    if unknown := set(choices.families) - set(FAMILIES):
        raise BadInput(f'there is no family "{min(unknown)}" (there are: {", ".join(FAMILIES)}).')
    has_torch = scheduler is None and find_spec("torch") is not None
    if entry_id is not None and (aim or family or previous):
        raise BadInput(
            "--around chooses its own cases: give no --family, --op, --rule, --pass, --dtype or "
            "--previous."
        )
    aims_at_torch = any(name.startswith("torch.") for name in aim.get("op", ()))
    if "torch" in family if family else aims_at_torch:
        if not (has_torch or scheduler):
            raise BadInput(
                "the torch family needs PyTorch. Install tvm-fuzz with its `torch` extra."
            )
        has_torch = True
    families = choices.families or [name for name in FAMILIES if has_torch or name != "torch"]
    folder, stored = _find_folder(out, resume, has_budget=bool(seconds or cases or entry_id))
    earlier = since.find_previous(previous) if previous and not stored else None
    setup = options.resolve(against, on_this_machine=scheduler is None)
    if stored:
        if against is not None and setup.against != stored.setup.against:
            raise BadInput(f"cannot resume {out}: it began with another --against.")
        _require_same_run(out, choices, options, setup, stored)
        setup = stored.setup
    elif aim:
        require_reachable(aim, families)
    corpus = Corpus(corpus_folder or (Path(stored.corpus) if stored else CORPUS))
    if folder and stored:
        _require_its_corpus(folder, corpus)
        stored = stored.but(corpus=str(corpus.folder.resolve()))
    entries = []
    if entry_id is not None and stored:
        if not stored.around or corpus.survivor(corpus.get(entry_id)).id != stored.around.id:
            raise BadInput(f"cannot resume {out}: it began with another --around.")
    elif entry_id is not None:
        entries = entries_of(entry_id, corpus, skip_code=skip_code, is_local=scheduler is None)
        around = around_of(entry_id, entries)
        # Unsteered, a seed gives every version of a patch the same neighbours.
        choices, families = choices._replace(around=around, steer=False), around.families
        cases = cases or (None if seconds else default_cases(around))
    if centre := stored.around if stored else choices.around:
        setup = setup.but(without_fixes=centre.fixes)
    corpus.require_writable()
    for problem in corpus.damaged.values():
        note(f"warning: {problem}")

    pool = (
        local_pool(setup, jobs, owner=OwnerApart)
        if scheduler is None
        else _cluster(scheduler, setup, options.device)
    )
    try:
        environment = pool.submit(checked_environment, setup).result()
        before = setup.baseline and pool.submit(Sandbox.environment, setup.baseline).result()
        settings = stored or _new_settings(
            choices._replace(families=families), setup, environment, corpus
        )
        require_arch(settings.arch, environment.card_arch)
        for then, now in ((settings.environment, environment), (settings.baseline, before)):
            if then and now and then.label != now.label:
                raise BadInput(
                    f"cannot resume {out}: it began with TVM {then.label}, not {now.label}. "
                    "Start a new run."
                )
        settings = settings.but(baseline=before, setup=setup)
        if seconds or cases:
            settings = settings.but(seconds=seconds, cases=cases)
        folder = folder or RunFolder(
            Path("runs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{settings.seed}"
        )
        note(str(environment))
        if before:
            note(f"baseline: TVM {before.tvm}")
        if entries:
            settings = replayed(settings, entries, pool)
        settings = settings if stored else proven(settings, pool)
        for name, why in settings.left_out.items():
            note(f"warning: the {name} family is left out: {why}")
        if earlier:
            note(f"comparing with {earlier.path}")
            fixes = (name for name, each in catalogue().items() if not each.is_witness)
            settings = settings.but(since=since.compared(earlier, settings, corpus, pool, fixes))
        folder.open(settings)
        note(f"seed {settings.seed}; {', '.join(settings.families)}; folder {folder.path}")
        with Progress() as progress:
            coordinator = Coordinator(settings, folder, corpus, pool, progress, STARTED)
            return _run_to_the_end(coordinator, as_json)
    finally:
        pool.close()


def _run_to_the_end(coordinator: Coordinator, as_json: bool) -> int:
    on_stop_signals(lambda *_: coordinator.stop.set())
    interrupted = True
    try:
        coordinator.run()
        interrupted = coordinator.stop.is_set() or reader_gone.is_set()
    finally:
        summary = coordinator.summary(interrupted=interrupted)
        # Printed first: the disk may be full.
        was_read = _print(summary, as_json) and not reader_gone.is_set()
        _write_reports(coordinator.folder, summary, coordinator.corpus)
    if not (summary.cases or summary.reducing_s or summary.pending or interrupted):
        raise BrokenEnvironment("the time ran out before any case had been tried.")
    # Ctrl-C ends the rest of a pipeline too, and that does not change what the run has found.
    return summary.exit_status if was_read or coordinator.stop.is_set() else CLOSED_PIPE


def _print(summary: Summary, as_json: bool) -> bool:
    text = to_text(summary_blocks(summary))
    try:
        emit(summary.model_dump(mode="json")) if as_json else say(text)
    except OSError:
        note(text)
        return False
    return True


def _write_reports(folder: RunFolder, summary: Summary, corpus: Corpus) -> None:
    folder.write("summary.json", files.to_json(summary))
    folder.write("summary.md", to_markdown(summary_blocks(summary)))
    folder.write("junit.xml", run_junit(summary))
    folder.write("report.html", page_html(corpus, summary))


def _cluster(scheduler: str, setup: Setup, device: str) -> Pool:
    from fuzz.campaign.cluster import ClusterPool

    return ClusterPool(scheduler, setup, prefer_gpu=device == "auto")


def _find_folder(
    out: Path | None, resume: bool, has_budget: bool
) -> tuple[RunFolder | None, Settings | None]:
    if out is None:
        if resume:
            raise BadInput("--resume needs the run's folder: give --out.")
        return None, None
    folder = RunFolder(out)
    if folder.has_run and not resume:
        raise BadInput(f"{out} holds a run already. Add --resume, or give another --out.")
    if not folder.has_run and (other := folder.foreign_file()):
        raise BadInput(
            f"{out} holds other files, such as {other}. Give --out a new or empty folder."
        )
    # A run can be killed before it has written anything; its own command line then starts it over.
    if resume and not folder.has_run and not has_budget:
        raise BadInput(f"{out} holds no run to resume.")
    return folder, folder.settings() if folder.has_run else None


def _require_same_run(
    out: Path | None, choices: _Choices, given: SetupOptions, setup: Setup, stored: Settings
) -> None:
    """What is given again must be what the run began with, or its cases would be others."""
    differs = {
        "--seed": choices.seed not in (None, stored.seed),
        "--family": choices.families
        and {*choices.families} != {*stored.families, *stored.left_out},
        "--op, --rule, --pass or --dtype": choices.aim and choices.aim != stored.aim,
        "--arch": choices.arch not in ("", stored.arch),
        "--stock or --fixes": (given.stock or given.fixes) and setup.fixes != stored.setup.fixes,
        "--no-reduce": stored.reduce and not choices.reduce,
        "--no-steer": stored.steer and not choices.steer,
        "--full": stored.quick and not choices.quick,
        "--reach": choices.reach and not stored.reach,
        "--patch": given.patches and setup.patches != stored.setup.patches,
        "--tvm": given.tvm and setup.tvm != stored.setup.tvm,
        "TVM than the one that Python now imports": setup.tvm == IMPORTED and not stored.setup.tvm,
        "--device": given.device not in ("auto", stored.setup.device),
        "tvm-fuzz version": version("tvm-fuzz") != stored.tvm_fuzz,
    }
    for option, is_different in differs.items():
        if is_different:
            raise BadInput(f"cannot resume {out}: it began with another {option}.")


def _require_its_corpus(folder: RunFolder, corpus: Corpus) -> None:
    """Without the entries that it has stored, a run would say that it has found nothing."""
    triaged = (record for record in folder.records() if isinstance(record, TriageRecord))
    lost = {each for record in triaged for each in record.signatures if not corpus.matching(each)}
    if lost:
        raise BadInput(
            f"cannot resume {folder.path}: the corpus {corpus.folder} lacks "
            f"{counted(len(lost), 'bug')} that the run has stored. "
            "If the corpus was moved, give its new place with --corpus."
        )


def _new_settings(
    choices: _Choices, setup: Setup, environment: Environment, corpus: Corpus
) -> Settings:
    return Settings(
        tvm_fuzz=version("tvm-fuzz"),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        seed=secrets.randbelow(2**32) if choices.seed is None else choices.seed,
        families=tuple(name for name in FAMILIES if name in choices.families),
        scale=DEVICES[setup.device].scale,
        arch=choices.arch,
        reduce=choices.reduce,
        steer=choices.steer,
        reach=choices.reach,
        quick=choices.quick,
        aim=choices.aim,
        around=choices.around,
        setup=setup,
        environment=environment,
        corpus=str(corpus.folder.resolve()),
        known_at_start=tuple(sorted(corpus.entries)),
    )
