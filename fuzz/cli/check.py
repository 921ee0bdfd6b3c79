"""`tvm-fuzz check`."""

import ast
import contextlib
import json
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from fuzz.checking.checker import Checked, Checker
from fuzz.checking.models import LARGE, check_model
from fuzz.checking.scripts import check_script, mistake
from fuzz.cli import readers
from fuzz.cli.dims import Dims, parse_dims
from fuzz.cli.options import CORPUS, Against, Arch, CorpusFolder, Jobs, Json, NoCodeToSkip
from fuzz.cli.readers.onnx_files import OutOfScope
from fuzz.cli.sandboxes import (
    ReductionProgress,
    SetupOptions,
    announce,
    local_pool,
    with_setup_options,
)
from fuzz.devices import require_arch
from fuzz.feeds import FeedFile, read_feed
from fuzz.output import emit, say
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import Checkable, Request, ScriptOrder, ScriptResult, Service
from fuzz.sandbox.pool import Pool
from generators.case import Case
from oracles.outcome import Outcome, Setup
from triage.corpus.store import Corpus
from triage.dedup.matching import Known
from triage.errors import BadInput
from triage.reports.document import counted

_Read = Case | ScriptOrder | Outcome
# In files for each sandbox.
_AHEAD = 4


@with_setup_options
def check(
    options: SetupOptions,
    names: Annotated[
        list[str],
        Argument(metavar="FILE...", help="An ONNX model, a .py script, a case .json or an entry."),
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
    corpus_folder: CorpusFolder = CORPUS,
    skip_code: NoCodeToSkip = False,
    against: Against = None,
    arch: Arch = "",
    jobs: Jobs = None,
    as_json: Json = False,
) -> int:
    corpus, config = Corpus(corpus_folder), dict(map(_setting, settings or ()))
    # Every file is read before any is run, so that bad input leaves nothing behind.
    feed = read_feed(feed_path) if feed_path else None
    dims = parse_dims(dimensions or ())
    read = [_read(name, feed, corpus, dims) for name in names]
    setup = options.resolve(against)
    if save:
        corpus.require_writable()
    at_start = [*corpus.entries]

    def known() -> Known:
        return Known([*corpus.entries.values()], at_start)

    def as_asked(case: Case | Outcome) -> Case | Outcome:
        if isinstance(case, Outcome):
            return case
        built = case.built_with(arch=arch or case.build.arch, config=case.build.config | config)
        return built.but(may_sample=True)

    checker, verdicts = Checker(setup, known, save, ReductionProgress, dims), set()
    with local_pool(setup, jobs, sum(map(_size, read))) as pool:
        scripts = {
            n: _run(pool, each._replace(arch=arch), setup)
            for n, each in enumerate(read)
            if isinstance(each, ScriptOrder)
        }
        require_arch(arch, announce(pool, setup).card_arch)
        pool.submit(Sandbox.call, Request(setup, Service.require_config, config)).result()
        started: dict[int, Future[Checked]] = {}
        for n, (name, each) in enumerate(zip(names, read, strict=True)):
            # Only a few ahead, or a model's parts would wait behind every later file.
            for ahead, later in enumerate(read[n : n + _AHEAD * pool.slots], n):
                if not (ahead in started or isinstance(later, ScriptOrder) or _has_parts(later)):
                    started[ahead] = pool.submit(checker.check, as_asked(later))
            results: Iterable[Checked]
            has_several = False
            if isinstance(each, ScriptOrder):
                programs = [Checkable(p.name, as_asked(p.case)) for p in scripts[n].programs]
                results = check_script(pool, checker, each, scripts[n]._replace(programs=programs))
                has_several = len(programs) + bool(scripts[n].ending) > 1
            elif n in started:
                results = [started[n].result()]
            else:
                results = check_model(pool, checker, cast(Case, as_asked(each)), name)
            for checked in results:
                line = _line(name, checked, corpus, save)
                line |= {"program": checked.program} if has_several else {}
                emit(line) if as_json else say(_text(line, checked.outcome))
                verdicts.add(checked.outcome.verdict)
    return 3 if "harness-error" in verdicts else int("finding" in verdicts)


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise BadInput(f'--config "{text}" is not KEY=VALUE, such as tirx.disable_vectorize=true.')
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return key, parse(value)
    return key, value


def _read(name: str, feed: FeedFile | None, corpus: Corpus, dims: Dims) -> _Read:
    try:
        return readers.read_case(name, feed, corpus, dims)
    except OutOfScope as error:
        return Outcome(verdict="inconclusive", message=str(error))


def _has_parts(read: _Read) -> bool:
    return isinstance(read, Case) and read.program.is_onnx and len(read.program.operators()) > 1


def _size(read: _Read) -> int:
    """About how many cases it comes to."""
    count = len(read.program.operators()) if isinstance(read, Case) else 1
    return count if count > LARGE else 1


def _run(pool: Pool, order: ScriptOrder, setup: Setup) -> ScriptResult:
    result = pool.submit(Sandbox.run_script, order, setup).result()
    if result.mistake and not result.programs:
        raise mistake(order, result)
    return result


def _line(name: str, checked: Checked, corpus: Corpus, save: bool) -> dict[str, Any]:
    line: dict[str, Any] = {"input": name, "verdict": checked.outcome.verdict}
    for found in checked.found:
        found.store(corpus)
    if checked.found:
        finding = checked.found[0].finding
        line |= {"kind": finding.kind, "signature": finding.signature, "title": finding.title}
        if entry := corpus.matching(finding.signature):
            line |= {"id": entry.id} | (
                {"resembles": entry.resembles} if finding.entry and entry.resembles else {}
            )
        line |= {"nodes": finding.nodes} if save else {}
    line |= {"node": checked.nodes[0], "node_count": len(checked.nodes)} if checked.nodes else {}
    line |= {"baseline": str(checked.on_baseline)} if checked.on_baseline else {}
    return line | checked.outcome.model_dump(include={"message", "judged_by", "compared", "checks"})


def _text(line: dict[str, Any], outcome: Outcome) -> str:
    detail = [
        outcome.traceback
        if outcome.verdict == "harness-error"
        else outcome.message.partition("\n")[0][:300]
    ]
    if "node" in line:
        others = line["node_count"] - 1
        detail.insert(0, f"first at {line['node']}" + f", and at {others} more" * bool(others))
    if outcome.mismatch:
        detail += [
            f"at {list(d.index)}: {d.actual}, not {d.expected}" for d in outcome.mismatch.first
        ]
    if outcome.judged_by:
        what = ", ".join(outcome.checks) or counted(outcome.compared, "element")
        detail.append(f"judged by {' and '.join(outcome.judged_by)}: {what}")
    if "id" in line:
        detail.append(f"in the corpus as {line['id']}")
    if "resembles" in line:
        detail.append(f"new, resembles {line['resembles']}")
    if "baseline" in line:
        detail.append(f"on the baseline: {line['baseline']}")
    headline = ": ".join(line[key] for key in ("input", "program", "verdict") if key in line) + (
        f": {line['title']}" if "title" in line else ""
    )
    return "\n  ".join([headline, *filter(None, detail)])
