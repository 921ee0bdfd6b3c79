"""What passes between a sandbox and its owner. A request's type says what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Protocol, TypeVar

from generators.case import Case
from generators.plan import Emphasis
from oracles.outcome import Outcome
from oracles.setup import DeviceName, Environment, Setup
from oracles.verdicts import Stage
from triage.errors import BadInput, BrokenEnvironment

R = TypeVar("R")


@dataclass(frozen=True)
class Start:
    device: DeviceName
    workdir: str
    # A folder that holds the TVM to load in place of the pinned one.
    overlay: str | None
    # Under compute-sanitizer.
    instrumented: bool = False


class Service(Protocol):
    """What a worker can do. Its owner knows no more of it, and so never imports TVM."""

    def environment(self) -> Environment: ...
    def draw(self, request: "Draw") -> tuple[str, Case] | str: ...
    def judge(self, case: Case, setup: Setup) -> Outcome: ...
    def read_script(self, name: str, text: str) -> Case: ...


@dataclass(frozen=True)
class Request(ABC, Generic[R]):
    """It goes to a worker that has the setup's fixes and patches."""

    setup: Setup
    # If so, the user's file is to blame where it kills the worker.
    runs_users_code: ClassVar[bool] = False

    @abstractmethod
    def answer(self, service: Service) -> R: ...


@dataclass(frozen=True)
class Describe(Request[Environment]):
    def answer(self, service: Service) -> Environment:
        return service.environment()


@dataclass(frozen=True)
class Draw(Request[tuple[str, Case] | str]):
    """For a family and a case, or the traceback of a strategy that failed."""

    families: Sequence[str]
    seed: int
    index: int
    scale: int
    emphasis: Emphasis

    def answer(self, service: Service) -> tuple[str, Case] | str:
        return service.draw(self)


@dataclass(frozen=True)
class Try(Request[Outcome]):
    case: Case

    def answer(self, service: Service) -> Outcome:
        return service.judge(self.case, self.setup)


@dataclass(frozen=True)
class ReadScript(Request[Case]):
    name: str
    text: str
    runs_users_code = True

    def answer(self, service: Service) -> Case:
        return service.read_script(self.name, self.text)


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
    log: str
    was_fresh: bool


@dataclass(frozen=True)
class Reply(Generic[R]):
    result: R | Death | BadInput | BrokenEnvironment
    # Of the worker or, once the server has passed it on, of the whole sandbox since it started.
    cpu_s: float = 0
    # The worker is in no state for another request.
    is_spent: bool = False
