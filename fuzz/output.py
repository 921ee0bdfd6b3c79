"""Printing. Results go to standard output, everything else to standard error."""

import json
import sys
import threading
from typing import Any

from triage.reports.document import printable

# Whoever read standard error has closed the pipe.
reader_gone = threading.Event()


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except BrokenPipeError:
        reader_gone.set()
    except OSError:
        pass  # The terminal has hung up, or the log's disk is full. The work matters more.


def emit(line: dict[str, Any]) -> None:
    print(json.dumps(line), flush=True)
