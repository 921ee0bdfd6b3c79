"""A run as its folder stores it: settings, journal records and summary."""

import operator
from typing import Literal

from pydantic import Field

from generators.case import Case
from generators.frozen import Frozen
from generators.plan import Emphasis
from oracles.outcome import SIMULATOR, DeviceName, Environment, Setup
from oracles.verdicts import Kind, Verdict
from triage.corpus.folders import Status

# cupy may lack an operation or a dtype. More failures than both of these mean that it is broken.
_CUPY_FAILURES, _CUPY_FAILING_SHARE = 5, 0.1

# One that only `passes` is not known to fail without the change.
EntryState = Literal["mended", "passes", "fails", "other-bug"]
# On a neighbour: it passes on the baseline and not here, or it has the entry's bug here.
Effect = Literal["", "broken", "unmended"]


class EntryRow(Frozen):
    id: str
    state: EntryState
    verdict: Verdict
    outcome: str


class Around(Frozen):
    """What `--around` asks for. It holds the cases, so that no edit of the corpus moves a run."""

    # As the user wrote it, and that of the entry which has the bug.
    name: str
    id: str
    # Ours for that entry, which are off.
    fixes: tuple[str, ...]
    families: tuple[str, ...]
    centres: tuple[Case, ...]
    # Their replay, as the run began.
    entries: tuple[EntryRow, ...] = ()


class CaseRow(Frozen):
    case: int
    title: str


class BugRow(Frozen):
    id: str
    title: str


class Since(Frozen):
    """What `--previous` has found. `started` and `tvm` are of that run."""

    started: str
    tvm: str
    # Why none of its cases was tried again.
    remark: str = ""
    passes_tried: int = 0
    # Its cases that passed, and now fail or are declined.
    broken: tuple[CaseRow, ...] = ()
    # The bugs that it met, whose cases now pass.
    mended: tuple[BugRow, ...] = ()
    # Those whose entries this TVM passes without them, and which of those that run still needed.
    unneeded_fixes: tuple[str, ...] = ()
    newly_unneeded: tuple[str, ...] = ()


class Settings(Frozen):
    """`run.json`. With the journal, it is all that resuming needs."""

    format: Literal[3] = 3
    tvm_fuzz: str
    started: str
    seed: int
    families: tuple[str, ...]
    scale: int = 1
    # Of every case, where --arch was given.
    arch: str = ""
    cases: int | None = None
    seconds: float | None = None
    reduce: bool = True
    steer: bool = True
    reach: bool = False
    # Most cases take the quick route. It is off with --full.
    quick: bool = Field(default=False, alias="fast")
    # The names given to --op, --rule, --pass and --dtype, by option.
    aim: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    around: Around | None = Field(default=None, exclude_if=operator.not_)
    # Why each of these families cannot work on this TVM.
    left_out: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)
    since: Since | None = Field(default=None, exclude_if=operator.not_)
    setup: Setup
    environment: Environment
    baseline: Environment | None = None
    corpus: str
    # What is new is judged against the corpus as it was then, so that resuming changes nothing.
    known_at_start: tuple[str, ...] = ()


class Record(Frozen):
    # Of the whole run, when this was written.
    elapsed_s: float = 0
    cpu_s: float = 0


class CaseRecord(Record):
    """Cases are journalled in order of index, with no gaps."""

    case: int
    family: str
    verdict: Verdict
    symptom: str = ""
    # No message tells it from other failures.
    silent: bool = False
    # It passes on the baseline and fails here; or it passes here, and this is how it fails there.
    introduced: bool = False
    mended: str = ""
    # With --around. Only a case that does not pass has a title.
    effect: Effect = ""
    title: str = ""
    # Why it was unsupported, inconclusive or a harness error.
    reason: str = ""
    operators: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    pipeline: str = ""
    rules: tuple[str, ...] = ()
    launches: int = 0
    judged_by: tuple[str, ...] = ()
    # Its verdict is that of the quick route.
    quick: bool = False
    ptx_bytes: int = 0
    # The combinations that no earlier case of the run had.
    novel: tuple[str, ...] = ()
    # With --reach: the parts of TVM that it was the first in its sandbox to reach.
    reached: tuple[str, ...] = ()
    # On the first case of an epoch: the weights that steering set for it.
    plan: Emphasis = ()
    # On a cluster, each worker has its own.
    device: DeviceName = SIMULATOR
    # It goes to triage, as every failure now does unless --around has found its bug.
    chosen: bool = False


class TriageRecord(Record):
    # None for a failure that an earlier run left waiting.
    triaged: int | None
    # The failure's own, then those of other bugs met while reducing it.
    signatures: tuple[str, ...] = ()
    # A harness error.
    error: str = ""
    took_s: float = 0


class FindingRow(Frozen):
    id: str
    kind: Kind
    signature: str
    title: str
    count: int
    new: bool
    regression: bool
    status: Status
    # Of TVM.
    part: str = ""
    first_case: int | None
    first_seen_s: float


class Reach(Frozen):
    cases: int = 0
    # Ran to the end and was compared.
    compared: int = 0


class CupyCount(Frozen):
    """Of the cases on a GPU that numpy evaluated."""

    judged: int = 0
    # It raised an error, or disagreed with numpy.
    failed: int = 0

    @property
    def warning(self) -> str:
        tried = self.judged + self.failed
        if self.failed < max(_CUPY_FAILURES, _CUPY_FAILING_SHARE * tried):
            return ""
        return (
            f"cupy failed or disagreed with numpy on {self.failed:,} of {tried:,} cases. "
            "Check that it suits this driver and card."
        )


class AroundSummary(Frozen):
    name: str
    id: str
    # A patch or another TVM is tried. If not, the entry is expected to fail.
    is_changed: bool
    entries: tuple[EntryRow, ...]
    broken: tuple[CaseRow, ...]
    unmended: tuple[CaseRow, ...]

    @property
    def needs_attention(self) -> bool:
        has_failed = any(row.state == "fails" for row in self.entries)
        return self.is_changed and bool(has_failed or self.broken or self.unmended)


class Summary(Frozen):
    seed: int
    environment: Environment
    baseline: Environment | None = None
    patches: tuple[str, ...]
    # Stopped by a signal or an error, before its budget was spent.
    interrupted: bool
    cases: int
    verdicts: dict[str, int]
    harness_errors: int
    # How many cases each reference judged.
    judged_by: dict[str, int] = Field(default_factory=dict)
    # How many cases had their verdict from the quick route.
    quick: int = 0
    cupy: CupyCount = CupyCount()
    elapsed_s: float
    cpu_s: float
    reducing_s: float
    findings: tuple[FindingRow, ...]
    # Failures that did not come again when their case was tried again, by symptom.
    unrepeated: dict[str, int] = Field(default_factory=dict)
    # Failures of the baseline that pass here, by symptom, among the cases that ran on both.
    mended: dict[str, int] = Field(default_factory=dict)
    # Failures that still wait for triage.
    pending: int
    ignored_hits: int
    # Entries of the corpus with the status `new`.
    untriaged_entries: int
    families: dict[str, dict[str, int]] = Field(default_factory=dict)
    # By `operator`, `dtype`, `rule` or `pipeline`, then by name.
    reached: dict[str, dict[str, Reach]] = Field(default_factory=dict)
    # How many cases were `inconclusive`, for the commonest reasons.
    doubts: dict[str, int] = Field(default_factory=dict)
    left_out: dict[str, str] = Field(default_factory=dict)
    since: Since | None = Field(default=None, exclude_if=operator.not_)
    around: AroundSummary | None = Field(default=None, exclude_if=operator.not_)

    @property
    def exit_status(self) -> int:
        if self.harness_errors or self.left_out:
            return 3
        if (self.around and self.around.needs_attention) or (self.since and self.since.broken):
            return 1
        return int(self.pending > 0 or any(row.new or row.regression for row in self.findings))
