"""`tvm-fuzz run`."""

import secrets
import signal
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from fuzz.campaign.coordinator import Coordinator
from fuzz.campaign.folder import RunFolder
from fuzz.campaign.progress import Progress
from fuzz.cli.options import SetupOptions, local_pool
from fuzz.durations import parse_duration
from fuzz.output import emit, note, say
from fuzz.sandbox.pool import Pool
from fuzz.sandbox.selftest import checked_environment
from generators.plan import FAMILIES
from oracles.outcome import Environment, Setup
from triage import files
from triage.corpus.runs import Settings, Summary
from triage.corpus.store import Corpus
from triage.errors import BadInput, BrokenEnvironment
from triage.reports.junit import run_junit
from triage.reports.markdown import to_markdown
from triage.reports.page import page_html
from triage.reports.summary import summary_blocks
from triage.reports.text import to_text

DEFAULT_CORPUS = Path("corpus")
# A GPU runs in microseconds what takes the simulator seconds.
_SCALE = {"sim": 1, "gpu": 16}


class RunOptions(NamedTuple):
    duration: str | None
    cases: int | None
    seed: int | None
    families: Sequence[str]
    jobs: int | None
    out: Path | None
    resume: bool
    scheduler: str | None
    reduce: bool
    steer: bool
    corpus: Path | None
    setup: SetupOptions
    as_json: bool


def run(options: RunOptions, started: float) -> int:
    seconds = parse_duration(options.duration, "--time") if options.duration is not None else None
    if seconds and options.cases:
        raise BadInput("give --time or --cases, not both.")
    if unknown := set(options.families) - set(FAMILIES):
        raise BadInput(f'there is no family "{min(unknown)}" (there are: {", ".join(FAMILIES)}).')
    folder, stored = _find_folder(options)
    setup = options.setup.resolve(on_this_machine=options.scheduler is None)
    if stored:
        _require_same_run(options, setup, stored)
        setup = stored.setup
    corpus = Corpus(options.corpus or (Path(stored.corpus) if stored else DEFAULT_CORPUS))
    corpus.require_writable()
    for problem in corpus.damaged.values():
        note(f"warning: {problem}")

    pool = _pool(options, setup)
    try:
        environment = pool.submit(checked_environment, setup).result()
        settings = stored or _new_settings(options, setup, environment, corpus)
        if environment.label != settings.environment.label:
            raise BadInput(
                f"the run began on TVM {settings.environment.label}, not {environment.label}."
            )
        if seconds or options.cases:
            settings = settings.but(seconds=seconds, cases=options.cases)
        folder = folder or RunFolder(
            Path("runs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{settings.seed}"
        )
        folder.open(settings)
        note(str(environment))
        note(f"seed {settings.seed}; {', '.join(settings.families)}; folder {folder.path}")
        with Progress() as progress:
            coordinator = Coordinator(settings, folder, corpus, pool, progress, started)
            return _run_to_the_end(coordinator, options.as_json)
    finally:
        pool.close()


def _run_to_the_end(coordinator: Coordinator, as_json: bool) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: coordinator.stop.set())
    interrupted = True
    try:
        coordinator.run()
        interrupted = coordinator.stop.is_set()
    finally:
        summary = coordinator.summary(interrupted=interrupted)
        # Printed first: the disk may be full.
        if as_json:
            emit(summary.model_dump(mode="json"))
        else:
            say(to_text(summary_blocks(summary)))
        _write_reports(coordinator.folder, summary, coordinator.corpus)
    if not (summary.cases or summary.reducing_s or summary.pending or interrupted):
        raise BrokenEnvironment("the time ran out before any case had been tried.")
    return summary.exit_status


def _write_reports(folder: RunFolder, summary: Summary, corpus: Corpus) -> None:
    folder.write("summary.json", files.to_json(summary))
    folder.write("summary.md", to_markdown(summary_blocks(summary)))
    folder.write("junit.xml", run_junit(summary))
    folder.write("report.html", page_html(corpus, summary))


def _pool(options: RunOptions, setup: Setup) -> Pool:
    if options.scheduler is None:
        return local_pool(setup, options.jobs)
    from fuzz.campaign.cluster import ClusterPool

    return ClusterPool(options.scheduler, setup, prefer_gpu=options.setup.device == "auto")


def _find_folder(options: RunOptions) -> tuple[RunFolder | None, Settings | None]:
    if options.out is None:
        if options.resume:
            raise BadInput("--resume needs the run's folder: give --out.")
        return None, None
    folder = RunFolder(options.out)
    if folder.has_run and not options.resume:
        raise BadInput(f"{options.out} holds a run already. Add --resume, or give another --out.")
    # A run can be killed before it has written anything; its own command line then starts it over.
    if options.resume and not folder.has_run and not (options.duration or options.cases):
        raise BadInput(f"{options.out} holds no run to resume.")
    return folder, folder.settings() if folder.has_run else None


def _require_same_run(options: RunOptions, setup: Setup, stored: Settings) -> None:
    """What is given again must be what the run began with, or its cases would be others."""
    given = options.setup
    differs = {
        "--seed": options.seed not in (None, stored.seed),
        "--family": options.families and set(options.families) != set(stored.families),
        "--stock or --fixes": (given.stock or given.fixes) and setup.fixes != stored.setup.fixes,
        "--no-reduce": stored.reduce and not options.reduce,
        "--no-steer": stored.steer and not options.steer,
        "--patch": given.patches and setup.patches != stored.setup.patches,
        "--tvm": given.tvm and setup.tvm != stored.setup.tvm,
        "--device": given.device not in ("auto", stored.setup.device),
        "tvm-fuzz version": version("tvm-fuzz") != stored.tvm_fuzz,
    }
    for option, is_different in differs.items():
        if is_different:
            raise BadInput(f"cannot resume {options.out}: it began with another {option}.")


def _new_settings(
    options: RunOptions, setup: Setup, environment: Environment, corpus: Corpus
) -> Settings:
    return Settings(
        tvm_fuzz=version("tvm-fuzz"),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        seed=secrets.randbelow(2**32) if options.seed is None else options.seed,
        families=tuple(name for name in FAMILIES if name in (options.families or FAMILIES)),
        scale=_SCALE[setup.device],
        reduce=options.reduce,
        steer=options.steer,
        setup=setup,
        environment=environment,
        corpus=str(corpus.folder.resolve()),
        known_at_start=tuple(sorted(corpus.entries)),
    )
