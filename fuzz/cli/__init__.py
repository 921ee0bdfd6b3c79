"""The command line. Each command imports its own code, so that `--help` answers at once."""

import contextlib
import os
import signal
import sys
import time
import traceback
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from fuzz.output import note, say
from triage.errors import BadInput, BrokenEnvironment

if TYPE_CHECKING:
    from fuzz.cli.options import SetupOptions

_STARTED = time.monotonic()
_CORPUS = Path("corpus")

app = typer.Typer(
    help="A differential fuzzer for Apache TVM's CUDA path.",
    epilog="Exit status: 0 nothing to look at, 1 a finding, 2 bad input, 3 a broken harness.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class DeviceChoice(StrEnum):
    auto = "auto"
    sim = "sim"
    gpu = "gpu"


_CORPUS_HELP = "Your corpus. The findings that ship with tvm-fuzz are read as well."
_STATUSES = "new, open, fixed, ignored or duplicate."
CorpusFolder = Annotated[Path, Option("--corpus", metavar="DIR", help=_CORPUS_HELP)]
Device = Annotated[
    DeviceChoice, Option(help="auto is the GPU if there is one, else the simulator.")
]
Stock = Annotated[bool, Option("--stock", help="Leave out our fixes to TVM.")]
Fixes = Annotated[bool, Option("--fixes", help="Apply our fixes even with --tvm DIR.")]
Patches = Annotated[
    list[Path] | None,
    Option("--patch", metavar="FILE", help="Run this after `import tvm`. Repeatable."),
]
Tvm = Annotated[
    str | None,
    Option(
        metavar="VERSION|DIR", help="Another release, a built checkout or a virtual environment."
    ),
]
Jobs = Annotated[
    int | None,
    Option(
        min=1, max=1024, metavar="N", help="Sandboxes. Default: one per core, at most 8 per GPU."
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines and nothing else.")]
EntryId = Annotated[
    str, Argument(metavar="ID", help="An entry's id, or a part that fits only one.")
]


def _setup(
    device: str, stock: bool, fixes: bool, patches: list[Path] | None, tvm: str | None
) -> "SetupOptions":
    from fuzz.cli.options import SetupOptions

    return SetupOptions(str(device), stock, fixes, patches or (), tvm)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        say(f"tvm-fuzz {version('tvm-fuzz')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    duration: Annotated[
        str | None, Option("--time", metavar="8h", help="Stop after this long.")
    ] = None,
    cases: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after this many cases.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="S", help="Default: a fresh one, printed.")] = None,
    family: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="zero-extent, sub-byte, target-attrs, matvec, graph or schedule. Repeatable.",
        ),
    ] = None,
    jobs: Jobs = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder. Default: under ./runs.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDR", help="Run on this Dask cluster.")
    ] = None,
    no_reduce: Annotated[
        bool, Option("--no-reduce", help="Keep failing cases in the run's folder, unreduced.")
    ] = False,
    no_steer: Annotated[
        bool, Option("--no-steer", help="Keep the usual weights, whatever the run has met.")
    ] = False,
    corpus: Annotated[
        Path | None, Option(metavar="DIR", help=f"{_CORPUS_HELP}  [default: corpus]")
    ] = None,
    device: Device = DeviceChoice.auto,
    stock: Stock = False,
    fixes: Fixes = False,
    patch: Patches = None,
    tvm: Tvm = None,
    as_json: Json = False,
) -> int:
    """Fuzz, until --time or --cases is spent or you interrupt it."""
    from fuzz.cli.run import RunOptions, run

    setup = _setup(device, stock, fixes, patch, tvm)
    return run(
        RunOptions(
            duration,
            cases,
            seed,
            family or (),
            jobs,
            out,
            resume,
            scheduler,
            not no_reduce,
            not no_steer,
            corpus,
            setup,
            as_json,
        ),
        _STARTED,
    )


@app.command()
def check(
    files: Annotated[
        list[str],
        Argument(metavar="FILE...", help="A .onnx model, a case .json, TVMScript .py or an entry."),
    ],
    inputs: Annotated[
        Path | None, Option(metavar="FEED", help="An .npz file or an ONNX test_data_set folder.")
    ] = None,
    save: Annotated[bool, Option("--save", help="Reduce each finding into the corpus.")] = False,
    corpus: CorpusFolder = _CORPUS,
    jobs: Jobs = None,
    device: Device = DeviceChoice.auto,
    stock: Stock = False,
    fixes: Fixes = False,
    patch: Patches = None,
    tvm: Tvm = None,
    as_json: Json = False,
) -> int:
    """Give the verdict on each file."""
    from fuzz.cli.check import check

    return check(
        files, inputs, save, corpus, jobs, _setup(device, stock, fixes, patch, tvm), as_json
    )


@app.command()
def replay(
    ids: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="Default: every entry.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Hold entries to this earlier `replay --json`.")
    ] = None,
    update: Annotated[
        bool, Option("--update", help="Record the outcomes, except regressions.")
    ] = False,
    sanitize: Annotated[
        bool, Option("--sanitize", help="On a GPU, also run each under compute-sanitizer.")
    ] = False,
    corpus: CorpusFolder = _CORPUS,
    jobs: Jobs = None,
    device: Device = DeviceChoice.auto,
    stock: Stock = False,
    fixes: Fixes = False,
    patch: Patches = None,
    tvm: Tvm = None,
    as_json: Json = False,
) -> int:
    """Hold each entry of the corpus to its recorded outcome."""
    from fuzz.cli.replay import replay

    setup = _setup(device, stock, fixes, patch, tvm)
    return replay(ids or (), junit, baseline, update, sanitize, corpus, jobs, setup, as_json)


@app.command("list")
def list_entries(
    status: Annotated[
        list[str] | None, Option("--status", metavar="STATUS", help=f"{_STATUSES} Repeatable.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        Option("--kind", metavar="KIND", help="Such as crash or wrong-result. Repeatable."),
    ] = None,
    culprit: Annotated[str, Option(metavar="TEXT", help="A part of the culprit's name.")] = "",
    corpus: CorpusFolder = _CORPUS,
    as_json: Json = False,
) -> int:
    """List the corpus, new entries first."""
    from fuzz.cli.listing import list_entries

    if corpus != _CORPUS and not corpus.exists():
        note(f"warning: there is no folder {corpus}, so these are the shipped entries alone.")
    return list_entries(status or (), kind or (), culprit, corpus, as_json)


@app.command()
def show(entry: EntryId, corpus: CorpusFolder = _CORPUS, as_json: Json = False) -> int:
    """Show an entry: its program, what went wrong, and what is to blame."""
    from fuzz.cli.browse import show

    return show(entry, corpus, as_json)


@app.command()
def mark(
    entry: EntryId,
    status: Annotated[str, Argument(metavar="STATUS", help=_STATUSES)],
    note: Annotated[
        str | None, Option(metavar="TEXT", help="Why. `ignored` and `duplicate` need one.")
    ] = None,
    upstream: Annotated[str | None, Option(metavar="URL", help="Its issue or its fix.")] = None,
    corpus: CorpusFolder = _CORPUS,
    as_json: Json = False,
) -> int:
    """Set an entry's status, and its note and upstream link."""
    from fuzz.cli.browse import mark

    return mark(entry, status, note, upstream, corpus, as_json)


@app.command()
def report(
    entry: Annotated[
        str | None, Argument(metavar="[ID]", help="Default: a page for the whole corpus.")
    ] = None,
    run: Annotated[Path | None, Option(metavar="DIR", help="Put this run on the page.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Default: standard output, or report.html.")
    ] = None,
    corpus: Annotated[
        Path | None, Option(metavar="DIR", help="Default: the run's own, else corpus.")
    ] = None,
) -> int:
    """Write an entry as Markdown for TVM's tracker, or the corpus and a run as an HTML page."""
    from fuzz.cli.report import report

    return report(entry, run, out, corpus, _CORPUS)


@app.command()
def reduce(
    entry: EntryId,
    corpus: CorpusFolder = _CORPUS,
    device: Device = DeviceChoice.auto,
    stock: Stock = False,
    fixes: Fixes = False,
    patch: Patches = None,
    tvm: Tvm = None,
    as_json: Json = False,
) -> int:
    """Reduce an entry further, and write its reproducer again."""
    from fuzz.cli.revise import reduce

    return reduce(entry, corpus, _setup(device, stock, fixes, patch, tvm), as_json)


@app.command()
def blame(
    entry: EntryId,
    corpus: CorpusFolder = _CORPUS,
    device: Device = DeviceChoice.auto,
    stock: Stock = False,
    fixes: Fixes = False,
    patch: Patches = None,
    tvm: Annotated[
        list[str] | None, Option(metavar="VERSION|DIR", help="Try it on this TVM too. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Find which part of TVM, and which builds and releases, an entry is due to."""
    from fuzz.cli.revise import blame

    return blame(entry, tvm or (), corpus, _setup(device, stock, fixes, patch, None), as_json)


@app.command()
def doctor(
    device: Device = DeviceChoice.auto,
    stock: Stock = False,
    fixes: Fixes = False,
    patch: Patches = None,
    tvm: Tvm = None,
    as_json: Json = False,
) -> int:
    """Say what was found, and prove that a pass, a wrong result and a crash can be seen."""
    from fuzz.cli.doctor import doctor

    return doctor(_setup(device, stock, fixes, patch, tvm), as_json)


def _exit_status() -> int:
    try:
        return int(app(standalone_mode=False) or 0)
    except BadInput as error:
        return _fail(error, 2)
    except BrokenEnvironment as error:
        return _fail(error, 3)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else error, 3)
    except (KeyboardInterrupt, typer.Abort):
        return 128 + signal.SIGINT
    except Exception as error:
        # Typer keeps its usage errors' classes private.
        if usage := getattr(error, "format_message", None):
            return _fail(f"{usage().rstrip('.')}. See `tvm-fuzz --help`.", 2)
        traceback.print_exc()
        return _fail("that is a bug in tvm-fuzz.", 3)


def _fail(error: object, status: int) -> int:
    note(f"error: {' '.join(str(error).split())}")
    return status


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = _exit_status()
    # An abandoned reduction may still be computing on its thread; everything is flushed by now.
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
