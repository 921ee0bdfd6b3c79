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

_LOG_EVERY_S = 30


class Progress:
    def __init__(self) -> None:
        self._live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._on_terminal = sys.stderr.isatty()
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self._on_terminal:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(OSError):  # The terminal may have hung up.
            self._live.stop()

    def tick(self, tally: Tally) -> None:
        if self._on_terminal:
            self._live.update(Text(_status(tally)))
        elif time.monotonic() - self._logged >= _LOG_EVERY_S:
            self._logged = time.monotonic()
            note(_status(tally))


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
