"""Printing. Results go to standard output, everything else to standard error."""

import json
import sys
from typing import Any

from triage.reports.document import printable


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def emit(line: dict[str, Any]) -> None:
    print(json.dumps(line), flush=True)
