"""One bug as the corpus stores it: the schema of `entry.json`."""

import operator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from generators.case import Case
from generators.frozen import Frozen
from oracles.outcome import DeviceName, Environment, Outcome, Setup, Symptom
from oracles.verdicts import Kind, Verdict
from triage.blame.cause import Cause
from triage.blame.experiments import Blame
from triage.blame.steps import PTXAS
from triage.corpus.folders import Status


class Seen(Frozen):
    """The outcome of the entry's case under one setup."""

    tvm: str
    fixes: bool
    patches: tuple[str, ...] = ()
    device: DeviceName
    verdict: Verdict
    symptom: str = ""

    @classmethod
    def of(cls, outcome: Outcome, setup: Setup) -> Self:
        return cls(
            tvm=outcome.tvm,
            fixes=setup.fixes,
            patches=tuple(map(str, setup.patches)),
            device=setup.device,
            verdict=outcome.verdict,
            symptom=str(outcome.symptom or ""),
        )

    @property
    def is_stock(self) -> bool:
        return not self.fixes and not self.patches

    @property
    def setup(self) -> tuple[str, bool, tuple[str, ...], DeviceName]:
        return self.tvm, self.fixes, self.patches, self.device


class Entry(Frozen):
    format: Literal[3] = 3
    id: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$")]
    title: str
    status: Status = "new"
    note: str = ""
    upstream: str = ""
    # The id of the entry that its hits count under, since `merge`.
    merged_into: str = ""
    signatures: Annotated[tuple[str, ...], Field(min_length=1)]
    # None in an entry of format 1.
    cause: Cause | None = None
    # What reduction could not take away.
    needs: tuple[str, ...] = ()
    # The real models that have met it.
    met_in: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    # The id of an entry that it is like, where the evidence did not make them one.
    resembles: str = ""
    # Where it does not always repeat: the part of the tries in which it did.
    flaky_rate: float | None = None
    blame: Blame | None = None
    outcomes: tuple[Seen, ...] = ()
    # By architecture: `same` where it shows this bug, or else a verdict or another symptom.
    architectures: dict[str, str] = Field(default_factory=dict)
    # What the case did under `found_with`.
    evidence: Outcome
    found_with: Setup
    environment: Environment | None = None
    # Where a change made the bug: what the case does without that change.
    baseline: Seen | None = Field(default=None, exclude_if=operator.not_)
    case: Case
    # A case one edit away that passes.
    nearest_pass: Case | None = None

    @model_validator(mode="after")
    def _is_a_finding(self) -> Self:
        if self.evidence.symptom is None:
            raise ValueError("the evidence has no symptom")
        return self

    @property
    def symptom(self) -> Symptom:
        assert self.evidence.symptom is not None
        return self.evidence.symptom

    @property
    def kind(self) -> Kind:
        return self.symptom.kind

    @property
    def change(self) -> str:
        """The patch or the TVM that made the bug, where the baseline does not have it."""
        return self.cause.change if self.cause else ""

    @property
    def needs_a_device(self) -> bool:
        return self.symptom.needs_a_device and self.case.program.calling != "analysis"

    @property
    def shows_on_stock(self) -> bool:
        """If not, it takes our fixes or the user's patches to reach it, or they cause it."""
        return any(seen.is_stock and seen.symptom == str(self.symptom) for seen in self.outcomes)

    @property
    def releases(self) -> dict[str, str]:
        """On stock TVM: `same` where any device shows this bug, else a verdict or a symptom."""
        stock = [seen for seen in self.outcomes if seen.is_stock]
        same = {seen.tvm: "same" for seen in stock if self.symptom.is_like(seen.symptom)}
        return {seen.tvm: seen.symptom or seen.verdict for seen in stock} | same

    @property
    def needed_architectures(self) -> tuple[str, ...]:
        """Those that show the bug, unless all that were tried do."""
        showing = tuple(arch for arch, seen in self.architectures.items() if seen == "same")
        return showing if len(showing) < len(self.architectures) else ()

    @property
    def is_of_ptxas(self) -> bool:
        return self.cause is not None and self.cause.step == PTXAS

    @property
    def own_note(self) -> str:
        """Without the paragraphs that `merge` has added."""
        paragraphs = self.note.split("\n\n")
        return "\n\n".join(
            p for p in paragraphs if not p.startswith(("Merged from", "Merged into"))
        )

    def absorbing(self, other: Self) -> Self:
        said = f"{other.note} {other.upstream}".strip()
        return self._noting(f"Merged from {other.id}, which was {other.status}. {said}").but(
            signatures=tuple(dict.fromkeys(self.signatures + other.signatures)),
            upstream=self.upstream or other.upstream,
        )

    def absorbed_by(self, other: Self) -> Self:
        return self._noting(f"Merged into {other.id}.").but(
            status="duplicate", merged_into=other.id
        )

    def _noting(self, text: str) -> Self:
        text = text.strip()
        return self if text in self.note else self.but(note=f"{self.note}\n\n{text}".strip())

    def having_seen(self, *seen: Seen) -> Self:
        by_setup = {each.setup: each for each in (*self.outcomes, *seen)}
        return self.but(outcomes=tuple(by_setup[setup] for setup in sorted(by_setup)))
