"""Shows a run as it goes: a live line on a terminal, and plain periodic lines elsewhere."""

import contextlib
import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from fuzz.campaign.tally import Tally
from fuzz.output import note

_LOG_EVERY_S, _SHOW_EVERY_S = 30, 0.2


class Progress:
    def __init__(self) -> None:
        self._live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._on_terminal = sys.stderr.isatty()
        self._shown = time.monotonic()

    def __enter__(self) -> Self:
        if self._on_terminal:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(OSError):  # The terminal may have hung up.
            self._live.stop()

    def tick(self, tally: Tally) -> None:
        if time.monotonic() - self._shown >= (_SHOW_EVERY_S if self._on_terminal else _LOG_EVERY_S):
            self._shown, status = time.monotonic(), _status(tally)
            self._live.update(Text(status)) if self._on_terminal else note(status)


def _status(tally: Tally) -> str:
    total = f"/{tally.settings.cases}" if tally.settings.cases else ""
    findings = tally.findings()
    parts = [
        f"{timedelta(seconds=int(tally.elapsed_s))}",
        f"{tally.cases}{total} cases, {tally.cases / max(tally.elapsed_s, 1):.1f}/s",
        ", ".join(f"{count} {verdict}" for verdict, count in tally.verdicts.items()),
        f"{len(findings)} distinct, {sum(row.new for row in findings)} new",
        f"{len(tally.pending)} to reduce" * bool(tally.pending),
        f"{tally.harness_errors} harness errors" * bool(tally.harness_errors),
    ]
    return " | ".join(filter(None, parts))
