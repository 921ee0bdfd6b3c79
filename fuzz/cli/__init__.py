"""The command line. A command's function declares its options and returns its exit status."""

import contextlib
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Container
from pkgutil import resolve_name
from typing import Annotated, NoReturn

import typer
from typer import Option

from fuzz.output import note, say
from triage.errors import BadInput, BrokenEnvironment

# A run's --time counts from here.
STARTED = time.monotonic()
CLOSED_PIPE = 128 + signal.SIGPIPE
COMMANDS = {
    "run": ("run:run", "Fuzz, until --time or --cases is spent or you interrupt it."),
    "check": ("check:check", "Give the verdict on each file."),
    "case": ("cases:case", "Print any case of a run, by its number, as JSON that check reads."),
    "replay": ("replay:replay", "Hold each entry of the corpus to its recorded outcome."),
    "list": ("listing:list_entries", "List the corpus, new entries first."),
    "show": ("browse:show", "Show an entry: its program, what went wrong, and what is to blame."),
    "mark": ("browse:mark", "Set the status, note and upstream link of entries."),
    "merge": ("browse:merge", "Join entries that are one bug. Every id keeps working."),
    "report": ("report:report", "Write an entry as Markdown, or the corpus or a run as HTML."),
    "reduce": ("revise:reduce", "Reduce an entry further, and write its reproducer again."),
    "blame": ("revise:blame", "Find the part of TVM, and the releases, that an entry is due to."),
    "doctor": ("doctor:doctor", "Prove that a pass, a wrong result and a crash can be seen."),
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        say(f"tvm-fuzz {version('tvm-fuzz')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def application(arguments: Container[str]) -> typer.Typer:
    """Only a command among `arguments` is imported, so that `--help` answers at once."""
    app = typer.Typer(
        callback=_options,
        help="A differential fuzzer for Apache TVM's CUDA path.",
        epilog="Exit status: 0 nothing to look at, 1 a finding, 2 bad input, 3 a broken harness.",
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, (function, summary) in COMMANDS.items():
        command = resolve_name(f"{__name__}.{function}") if name in arguments else lambda: None
        app.command(name, help=summary)(command)
    return app


def exit_status() -> int:
    try:
        return int(application(sys.argv)(standalone_mode=False) or 0)
    except BadInput as error:
        return _fail(error, 2)
    except BrokenEnvironment as error:
        return _fail(error, 3)
    except SystemExit as error:
        # Typer turns a closed pipe into status 1, which means a finding here.
        if isinstance(error.__context__, BrokenPipeError):
            return CLOSED_PIPE
        raise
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


def on_stop_signals(handler: Callable[..., None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as nohup has it
            signal.signal(number, handler)


def main() -> NoReturn:
    on_stop_signals(signal.default_int_handler)
    status = exit_status()
    # An abandoned reduction may still be computing on its thread; everything is flushed by now.
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
