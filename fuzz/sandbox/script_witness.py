"""Stands by while a script's process builds and calls, with the device and the compiler in view."""

import pickle
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fuzz.devices.device import Device
from fuzz.devices.nvrtc import Nvrtc
from fuzz.sandbox.messages import Checkable, Progress, ScriptOrder
from fuzz.sandbox.trial import failure_of
from fuzz.tvm.scripts.cases import as_it_stands, case_of
from fuzz.tvm.scripts.subjects import Subject
from generators.programs.module import Module
from oracles.outcome import Outcome
from oracles.verdicts import Stage
from triage.classify.authorship import TVMS, Authorship
from triage.classify.mistakes import with_its_line
from triage.classify.tracebacks import Raised
from triage.errors import BadInput


class Stop(BaseException):
    """Ends the script, whose own handlers must not catch it."""

    def __init__(self, why: Outcome | BadInput) -> None:
        self.why = why


OUT_OF_TIME = Outcome(verdict="inconclusive", message="the script ran out of time")


class Witness:
    def __init__(
        self, order: ScriptOrder, device: Device, nvrtc: Nvrtc, on_stage: Callable[[Stage], None]
    ) -> None:
        self.order, self.device, self.nvrtc, self.on_stage = order, device, nvrtc, on_stage
        self.start()

    def start(self) -> None:
        """Of the script, or of each test."""
        # The script is stopped in good time, so that the calls which it has made can be judged.
        self._deadline, self.has_ended = time.monotonic() + self.order.seconds, False
        # The last error of a build or a call, and its outcome.
        self.last: tuple[Exception | None, Outcome | None] = None, None
        self._programs: dict[Subject, Module] = {}

    def announce(self, subject: Subject, arrays: list[np.ndarray] | None = None) -> None:
        if subject.obstacle or self.order.spoiled:
            return
        if subject not in self._programs:
            self._programs[subject] = as_it_stands(subject)
        given = "the script ended before it was called" if arrays is None else arrays
        self.note(Checkable(subject.name, case_of(self._programs[subject], subject, given)))

    def note(self, event: Checkable | Progress) -> None:
        with Path(self.order.journal).open("ab") as journal:
            pickle.dump(event, journal)

    def begin(self, subject: Subject) -> None:
        if time.monotonic() > self._deadline and not self.has_ended:
            raise Stop(OUT_OF_TIME)
        self.reset(subject.build.arch)

    def reset(self, arch: str) -> None:
        if not self.device.is_spent:
            self.device.begin(arch)
        # A fault is shown with its line of CUDA, which may be from any earlier build.
        sources = self.nvrtc.sources
        self.nvrtc.begin(self.device.card_arch or arch)
        self.nvrtc.sources = sources

    def failure(self, subject: Subject, error: Exception | None, stage: Stage) -> Outcome | None:
        if error and (raised := Raised.of(error)).is_a_scripts and self.nvrtc.error is None:
            # TVM has called back into the script, whose error it is.
            if self.has_ended:
                raise BadInput(f"{self.order.path}: {with_its_line(raised)}.")
            return None
        authorship = _authorship(subject) if error else TVMS
        self.last = error, self.outcome(error, stage, authorship)
        return self.last[1]

    def outcome(self, error: Exception | None, stage: Stage, by: Authorship) -> Outcome | None:
        try:
            return failure_of(
                self.device, self.nvrtc, Raised.of(error) if error else None, stage, by
            )
        except BadInput as refusal:
            raise Stop(refusal) from None
        except MemoryError:
            return Outcome(verdict="inconclusive", message="out of memory")

    def checks(self) -> tuple[str, ...]:
        return self.device.checks * bool(self.device.launches)


def _authorship(subject: Subject) -> Authorship:
    if subject.past.imported:
        return TVMS
    steps = *subject.past.passes, *subject.handling.passes
    return Authorship.of_text(" ".join([subject.mod.script(), *steps]), subject.is_kernel)
