"""What passes between a sandbox and its owner. A request's type says what it returns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    Protocol,
    TypeVar,
)

import numpy as np

from generators.case import Case
from generators.plan import Emphasis
from oracles.outcome import DeviceName, Environment, Outcome, Setup
from oracles.verdicts import Stage
from triage.blame.steps import Depth, Diagnosis
from triage.errors import BadInput, BrokenEnvironment
from triage.reports.recording import Recording

if TYPE_CHECKING:
    from fuzz.feeds import FeedFile
    from generators.programs.parts import Part, Place
    from generators.programs.pytorch.model import ExportedModel

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Start:
    device: DeviceName
    workdir: str
    # A folder that holds the TVM to load in place of the pinned one.
    overlay: str | None
    # Under compute-sanitizer.
    instrumented: bool = False


class Call(NamedTuple):
    """One run of a program in the script's own process, where its changes to TVM are in force."""

    case: Case[Any]
    # Its outputs, or its outcome.
    got: list[np.ndarray] | Outcome
    # Where its inputs are from, and which of the program's calls it is.
    source: str = ""
    label: str = ""
    # What the device has looked for.
    checks: tuple[str, ...] = ()
    # Nothing has vouched for the sizes that we chose.
    is_guess: bool = False
    # Of a call by the script: the lines that led to it, the number of the first call that left
    # the same values, and how many elements that wrote.
    place: tuple[int, ...] = ()
    result: int = 0
    written: int = 0


class Checkable(NamedTuple):
    """One of the programs in a script, or why it cannot be checked."""

    name: str
    case: Case | Outcome
    # There are none if the script's process has died.
    calls: Sequence[Call] = ()
    # What `--dim` may name.
    dimensions: Sequence[str] = ()
    # At which large sizes its launch limits hold. On a card, the calls that would show that.
    remark: str = ""
    large: Sequence[Call] = ()
    # The script has ended, and the last call is the one that we are building or making.
    is_in_hand: bool = False
    # The exported PyTorch program that it was imported from.
    model: "ExportedModel | None" = None


class ScriptOrder(NamedTuple):
    path: str
    text: str
    feed: "FeedFile | None" = None
    # The feed only lies beside the script, so it gives way to the script's own calls.
    is_beside: bool = False
    arch: str = ""
    config: dict[str, Any] = {}  # noqa: RUF012
    dims: Mapping[str, tuple[int, ...]] = {}
    # After this long, the script is stopped at its next call.
    seconds: float = math.inf
    # The programs that an earlier run has dealt with.
    done: frozenset[str] = frozenset()
    # To see whether the script notices: a program, one of its results, and a half to make wrong.
    spoiled: tuple[str, int, int] | None = None
    # A file for each program's pickle, written before TVM gets that program.
    journal: str = ""
    # For large tensors.
    folder: str = ""
    # It is a file of tests, for pytest to run: those that `chosen` names, or else all of them.
    is_suite: bool = False
    chosen: str = ""
    # The one test to run as if it were a script, or else those that earlier runs have dealt with.
    test: str | None = None
    finished: frozenset[str] = frozenset()


# In place of a test's name: what its file does as it is imported.
ON_IMPORT = "on import"


class ExportOrder(NamedTuple):
    """A .pt2 file. The fields are as for a script."""

    path: str
    feed: "FeedFile | None" = None
    is_beside: bool = False
    arch: str = ""
    config: dict[str, Any] = {}  # noqa: RUF012
    dims: Mapping[str, tuple[int, ...]] = {}
    folder: str = ""


class Exported(NamedTuple):
    # An outcome, for a valid file that cannot be judged.
    content: Case | Outcome
    # Where they come from, and what `--dim` may name.
    inputs: str = ""
    dimensions: Sequence[str] = ()


class ScriptResult(NamedTuple):
    programs: list[Checkable]
    # How it stopped short, unless that was by its own error.
    ending: Outcome | None = None
    mistake: str = ""
    # It takes another process: for the other programs after a fault, or for the other tests.
    has_more: bool = False
    # Those that acted.
    fixes: tuple[str, ...] = ()
    # Of a file of tests: each that has been run, by its name.
    tests: "Mapping[str, ScriptResult]" = {}  # noqa: RUF012
    # Of one test: why it was skipped, and that it has failed as its mark says it would.
    skipped: str = ""
    excuse: str = ""


class Progress(NamedTuple):
    """In a journal: a test begins, or has ended with this result."""

    test: str
    result: ScriptResult | None = None


class Service(Protocol):
    """What a worker can do. Its owner knows no more of it, and so never imports TVM."""

    def environment(self) -> Environment: ...
    def fingerprint(self) -> str: ...
    def judge(self, case: Case, setup: Setup) -> Outcome: ...
    def diagnose(self, case: Case, failure: Outcome, depth: Depth) -> Diagnosis: ...
    def audit(self, case: Case, budget_s: float = math.inf) -> list[tuple[str, str]]:
        """Each step, with what the interpreter finds wrong after it or why it cannot say."""

    def record(self, case: Case, setup: Setup) -> Recording | None:
        """On the simulator. None unless the case passes in a way that can be played again."""

    def run_script(self, order: ScriptOrder) -> ScriptResult: ...
    def judge_calls(self, calls: Sequence[Call], setup: Setup) -> list[Call]:
        """One program's, each with its outcome, or left out if its sizes were a wrong guess."""

    def with_values(self, case: Case) -> Case:
        """With what only a sandbox can work out of its reference, for a reproducer."""

    def read_exported(self, order: ExportOrder) -> Exported: ...
    def parts(self, case: Case, places: "Sequence[Place]") -> "list[Part]": ...
    def require_config(self, config: dict[str, Any]) -> None:
        """Raises `BadInput` unless a `PassContext` takes it."""

    def draw(
        self, families: Sequence[str], seed: int, index: int, scale: int, emphasis: Emphasis
    ) -> tuple[str, Case] | str:
        """A family and a case, or the traceback of a strategy that failed."""

    def draw_neighbour(
        self, centres: Sequence[Case], seed: int, index: int, scale: int
    ) -> tuple[str, Case] | str: ...


class Request(Generic[R]):
    """A call of one method of `Service`, in a worker that has the setup's fixes and patches."""

    def __init__(
        self,
        setup: Setup,
        method: Callable[Concatenate[Service, P], R],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        self.setup, self.method = setup, method.__name__
        self.answer: Callable[[Service], R] = methodcaller(self.method, *args, **kwargs)


@dataclass(frozen=True)
class Order(Generic[R]):
    request: Request[R]
    time_limit: float
    # In a worker that has run nothing yet.
    fresh: bool = False


@dataclass(frozen=True)
class Death:
    # A signal's name, an exit status, or "timeout".
    cause: str
    stage: Stage
    rules: tuple[str, ...]
    # Those that had acted.
    fixes: tuple[str, ...]
    log: str
    was_fresh: bool


@dataclass(frozen=True)
class Reply(Generic[R]):
    result: R | Death | BadInput | BrokenEnvironment
    # Of the worker or, once the server has passed it on, of the whole sandbox since it started.
    cpu_s: float = 0
    # The worker is in no state for another request.
    is_spent: bool = False
    # Those that acted.
    fixes: tuple[str, ...] = ()
