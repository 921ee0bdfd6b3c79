"""`tvm-fuzz check`."""

import ast
import contextlib
import functools
import json
import traceback
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, Any, NamedTuple, cast

from typer import Argument, Option

from fuzz.campaign.findings import known_in
from fuzz.checking.checker import Checked, Checker
from fuzz.checking.models import LARGE, check_model
from fuzz.checking.remedies import Remedy, Results, require_free
from fuzz.checking.scripts import check_script, mistake, run_script
from fuzz.checking.suites import check_suite
from fuzz.cli import readers
from fuzz.cli.dims import parse_dims, require_known
from fuzz.cli.options import CORPUS, Against, Arch, CorpusFolder, Jobs, Json, NoCodeToSkip
from fuzz.cli.sandboxes import (
    ReductionProgress,
    SetupOptions,
    announce,
    local_pool,
    with_setup_options,
)
from fuzz.cli.verdict_lines import headline, line_of, text_of
from fuzz.devices import require_arch
from fuzz.feeds import read_feed
from fuzz.output import emit, note, say
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import ExportOrder, Request, ScriptOrder, ScriptResult, Service
from fuzz.sandbox.pool import Pool
from generators.case import Case
from generators.programs.parts import Model
from oracles.outcome import Outcome, Setup
from triage.corpus.store import Corpus
from triage.errors import BadInput, BrokenEnvironment
from triage.files import write_atomically

_Read = Case | ScriptOrder | ExportOrder | Outcome
# In files for each sandbox.
_AHEAD = 4
# About what a node takes, without its weights, in a .pt2 file.
_BYTES_A_NODE = 2**12
# Builds in a file of tests, as a guess.
_IN_A_SUITE = 16
_STATUSES = {"finding": 1, "error": 2, "harness-error": 3}


@with_setup_options
def check(
    options: SetupOptions,
    names: Annotated[
        list[str],
        Argument(
            metavar="FILE...", help="An ONNX or .pt2 model, a script, tests, a case or an entry."
        ),
    ],
    feed_path: Annotated[
        Path | None,
        Option("--inputs", metavar="FEED", help="An .npz, .npy or .pb file, or a test_data_set."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--config", metavar="KEY=VALUE", help="A PassContext option. Repeatable."),
    ] = None,
    dimensions: Annotated[
        list[str] | None,
        Option("--dim", metavar="NAME=SIZE,...", help="Sizes for a named dimension. Repeatable."),
    ] = None,
    save: Annotated[bool, Option("--save", help="Reduce each finding into the corpus.")] = False,
    remedy_path: Annotated[
        Path | None,
        Option("--remedy", metavar="OUT.py", help="Write the fixes that these need, and prove it."),
    ] = None,
    corpus_folder: CorpusFolder = CORPUS,
    skip_code: NoCodeToSkip = False,
    against: Against = None,
    arch: Arch = "",
    jobs: Jobs = None,
    as_json: Json = False,
) -> int:
    corpus, config = Corpus(corpus_folder), dict(map(_setting, settings or ()))
    feed, dims = read_feed(feed_path) if feed_path else None, parse_dims(dimensions or ())
    # The user's own TVM has none of our fixes.
    setup = options._replace(stock=options.stock or not options.fixes).resolve(against)
    if save:
        corpus.require_writable()
    if remedy_path and setup.fixes:
        raise BadInput("give --fixes or --remedy, not both.")
    if remedy_path:
        require_free(remedy_path)
    report, known = _Report(corpus, save, as_json), functools.partial(known_in, corpus)
    files: list[_File] = []
    for name in names:
        with report.costing_only(name):
            read = readers.read(name, feed, corpus, dims)
            files.append(_File(name, read._replace(content=_as_asked(read.content, arch, config))))
    if not files:
        return report.status
    checker = Checker(setup, known, save, ReductionProgress, dims, bool(remedy_path))
    with local_pool(setup, jobs, sum(_size(each.read.content) for each in files)) as pool:
        require_arch(arch, pool.submit(Sandbox.environment, setup).result().card_arch)
        pool.submit(Sandbox.call, Request(setup, Service.require_config, config)).result()
        files = _with_models_loaded(pool, files, setup, report)
        files = _with_scripts_run(pool, files, setup, report)
        if len(files) == len(names) and not any(each.may_have_more for each in files):
            require_known(dims, {name for each in files for name in each.dimensions})
        if files:
            announce(pool, setup)
        _check_each(pool, checker, files, report)
        if remedy_path and report.results:
            _write_remedy(remedy_path, pool, checker._replace(save=False), files, report)
    return report.status


class _File(NamedTuple):
    name: str
    read: readers.Read
    script: ScriptResult = ScriptResult([])

    @property
    def dimensions(self) -> list[str]:
        of_script = (name for each in self.script.programs for name in each.dimensions)
        return [*self.read.dimensions, *of_script]

    @property
    def may_have_more(self) -> bool:
        """It stopped short or is yet to run, so it has not shown all of its dimensions."""
        return bool(self.script.ending or self.script.mistake) or _is_suite(self.read.content)


class _Report:
    def __init__(self, corpus: Corpus, save: bool, as_json: bool) -> None:
        self.corpus, self._save, self.as_json = corpus, save, as_json
        self.status = 0
        self.results: list[tuple[str, Checked]] = []

    def add(self, name: str, checked: Checked) -> None:
        if checked.mistake:
            self._error(name, f"{name}: {checked.program}: {checked.mistake}", checked.program)
            return
        self.results.append((name, checked))
        self.say(name, checked)
        self.status = max(self.status, _STATUSES.get(checked.outcome.verdict, 0))

    def say(self, name: str, checked: Checked, **more: object) -> dict[str, Any]:
        signatures = [found.store(self.corpus)[0] for found in checked.found]
        entry = self.corpus.matching(signatures[0]) if signatures else None
        line = line_of(name, checked, entry, self._save) | more
        emit(line) if self.as_json else say(text_of(line, checked.outcome))
        return line

    def _error(self, name: str, text: str, program: str = "") -> None:
        note(f"error: {(message := ' '.join(text.split()))}")
        if self.as_json:
            line = {"input": name, "verdict": "error", "message": message}
            emit(line | ({"program": program} if program else {}))
        self.status = max(self.status, _STATUSES["error"])

    @contextlib.contextmanager
    def costing_only(self, name: str) -> Iterator[None]:
        """What goes wrong inside is this file's, and the others go on."""
        try:
            yield
        except BadInput as error:
            self._error(name, str(error))
        except (BrokenEnvironment, OSError):
            raise
        except Exception as error:
            text = traceback.format_exc()
            ours = Outcome(verdict="harness-error", message=repr(error), traceback=text)
            self.add(name, Checked(ours))


class _SilentReport(_Report):
    def add(self, name: str, checked: Checked) -> None:
        self.results += [(name, checked)] * (not checked.mistake)


def _write_remedy(
    path: Path, pool: Pool, checker: Checker, checked: list[_File], report: _Report
) -> None:
    """The exit status stays that of the user's own TVM."""

    def check_with(setup: Setup) -> Results:
        note(f"checking again, with {path}")
        again = _SilentReport(report.corpus, save=False, as_json=report.as_json)
        ready = _with_scripts_run(pool, checked, setup, again)
        _check_each(pool, checker._replace(setup=setup), ready, again)
        return again.results

    proven_on = pool.submit(Sandbox.call, Request(checker.setup, Service.fingerprint)).result()
    remedy, results = Remedy(path, proven_on).grown(report.results, checker.setup, check_with)
    lines = [report.say(*each, remedy=str(path), fixes=remedy.fixes) for each in results]
    write_atomically(path, remedy.source(map(headline, lines)))
    note(f"wrote {path}, with {', '.join(remedy.fixes) or 'no fix'}")


def _with_models_loaded(
    pool: Pool, files: list[_File], setup: Setup, report: _Report
) -> list[_File]:
    loads = [
        pool.submit(Sandbox.read_exported, order, setup) if isinstance(order, ExportOrder) else None
        for order in (each.read.content for each in files)
    ]
    left = []
    for file, load in zip(files, loads, strict=True):
        with report.costing_only(file.name):
            left.append(file._replace(read=readers.Read(*load.result())) if load else file)
    return left


def _with_scripts_run(pool: Pool, files: list[_File], setup: Setup, report: _Report) -> list[_File]:
    orders = {
        n: f.read.content for n, f in enumerate(files) if isinstance(f.read.content, ScriptOrder)
    }
    runs = {n: pool.submit(run_script, o, setup) for n, o in orders.items() if not o.is_suite}
    left = []
    for n, file in enumerate(files):
        with report.costing_only(file.name):
            result = runs[n].result() if n in runs else file.script
            if result.mistake and not result.programs:
                raise mistake(orders[n], result)
            left.append(file._replace(script=result))
    return left


def _check_each(pool: Pool, checker: Checker, files: list[_File], report: _Report) -> None:
    started: dict[int, Future[Checked]] = {}
    contents = [each.read.content for each in files]
    for n, (file, content) in enumerate(zip(files, contents, strict=True)):
        # Only a few ahead, or a model's parts would wait behind every later file.
        for ahead, later in enumerate(contents[n : n + _AHEAD * pool.slots], n):
            if not (ahead in started or isinstance(later, ScriptOrder) or _has_parts(later)):
                started[ahead] = pool.submit(checker.check, later)
        with report.costing_only(file.name):
            results: Iterable[Checked]
            if isinstance(content, ScriptOrder) and content.is_suite:
                results = check_suite(pool, checker, content)
            elif isinstance(content, ScriptOrder):
                results = check_script(pool, checker, content, file.script)
            elif n in started:
                results = [started[n].result()]
            else:
                results = check_model(pool, checker, cast(Case[Any], content), file.name)
            for checked in results:
                report.add(file.name, checked._replace(inputs=checked.inputs or file.read.inputs))


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise BadInput(f'--config "{text}" is not KEY=VALUE, such as tirx.disable_vectorize=true.')
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return key, parse(value)
    return key, value


def _as_asked(content: _Read, arch: str, config: dict[str, Any]) -> _Read:
    if isinstance(content, ScriptOrder | ExportOrder):
        return content._replace(arch=arch, config=config)
    if isinstance(content, Case):
        build = content.build
        built = content.built_with(arch=arch or build.arch, config=build.config | config)
        return built.but(may_sample=True)
    return content


def _is_suite(read: _Read) -> bool:
    return isinstance(read, ScriptOrder) and read.is_suite


def _has_parts(read: _Read) -> bool:
    if not (isinstance(read, Case) and isinstance(model := read.program, Model)):
        return False
    return model.is_in_a_file or len(model.operators()) > 1


def _size(read: _Read) -> int:
    """About how many cases it comes to."""
    if isinstance(read, ExportOrder):
        return Path(read.path).stat().st_size // _BYTES_A_NODE
    if _is_suite(read):
        return _IN_A_SUITE
    count = len(read.program.operators()) if isinstance(read, Case) else 1
    return count if count > LARGE else 1
