"""Whether each fix suits a TVM other than the pinned one. Its entry's own case decides.

A fix is probed when it first acts, and the answer is kept, so no start-up pays for it.
"""

import contextlib
import functools
from collections.abc import Collection
from pathlib import Path

from platformdirs import user_cache_path

from fuzz.fixes import catalogue
from fuzz.output import note
from generators.frozen import short_hash
from oracles.outcome import Judge, Setup
from triage import files
from triage.blame.cures import mended_by
from triage.corpus.folders import SHIPPED
from triage.corpus.store import read_entry


class Probes:
    def __init__(self, label: str, setup: Setup, judge: Judge) -> None:
        self._label, self._setup, self._judge = label, setup, judge
        # Why each stands down. It is empty for one that is needed.
        self._answers: dict[str, str] = {}
        for name in catalogue():
            with contextlib.suppress(OSError):
                self._answers[name] = self._memo(name).read_text()

    @property
    def stood_down(self) -> dict[str, str]:
        return {name: why for name, why in self._answers.items() if why}

    def approve(self, acted: Collection[str]) -> bool:
        """Whether all of these suit it."""
        for name in (each for each in acted if each not in self._answers):
            why = self._answers[name] = self._probe(name)
            if why:
                note(f"The fix {name} stands down on TVM {self._label}: {why}.")
            with contextlib.suppress(OSError):
                self._memo(name).parent.mkdir(parents=True, exist_ok=True)
                files.write_atomically(self._memo(name), why)
        return not any(self._answers[name] for name in acted)

    def _probe(self, name: str) -> str:
        [folder] = SHIPPED.glob(f"*-{catalogue()[name].entry}")
        entry = read_entry(folder)
        retry = functools.partial(self._judge, entry.case)
        if (stock := retry(self._setup.but(fixes=False))).is_sound:
            return "this TVM passes its entry's case without it"
        # Only the fixes that the entry needs, so that no other can spoil the probe.
        needed = entry.blame.fix.split(" and ") if entry.blame and entry.blame.fix else [name]
        cure = mended_by(stock, self._setup.but(fixes=False, only_fixes=needed), retry)
        return "" if name in cure else "it does not mend its entry's case on this TVM"

    def _memo(self, name: str) -> Path:
        version = short_hash(catalogue()[name].text)
        return user_cache_path("tvm-fuzz") / "probes" / self._label / f"{name}-{version}"
