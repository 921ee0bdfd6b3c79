"""Records the module after every step of a compile."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import tvm
from tvm import relax, s_tir, tirx
from tvm.s_tir import dlight

from fuzz.tvm.mirror import Mirror
from fuzz.tvm.sources import pass_call, pass_file, primitive_step, python_file
from fuzz.tvm.tracing import RuleTracer
from oracles.interpreter.ir import Functions, Node
from oracles.interpreter.machine import MILESTONES
from triage.blame.steps import CODE_GENERATION, SCHEDULE, Primitive, Snapshot, Step

# Passes that only run others.
_CONTAINERS = ("sequential", "_pipeline", "f_zero_pipeline")
_SCHEDULING = ("ApplyDefaultSchedule", "DefaultGPUSchedule")
# Methods of a schedule that are no primitives.
_OTHER_METHODS = (
    "_",
    "get",
    "copy",
    "show",
    "seed",
    "fork",
    "can_",
    "work_on",
    "remove_rv",
    "enter",
)


PassHook = Callable[[Any, str], None]


def instrumented(before: PassHook, after: PassHook) -> contextlib.AbstractContextManager[Any]:
    """Inside it, every new `PassContext` tells these of each pass's module and name."""

    @tvm.instrument.pass_instrument  # type: ignore[untyped-decorator, unused-ignore]
    class Instrument:
        def run_before_pass(self, mod: Any, info: Any) -> None:
            before(mod, str(info.name))

        def run_after_pass(self, mod: Any, info: Any) -> None:
            after(mod, str(info.name))

    context = tvm.transform.PassContext
    start = functools.partialmethod(context.__init__, instruments=[Instrument()])
    return mock.patch.object(context, "__init__", start)


def primitives() -> dict[str, Any]:
    return {
        name: method
        for name, method in vars(s_tir.Schedule).items()
        if callable(method) and name.islower() and not name.startswith(_OTHER_METHODS)
    }


class _Call(NamedTuple):
    """As `Primitive`, with TVM's own objects. Most calls are never mirrored."""

    name: str
    arguments: dict[str, Any]
    before: Any
    after: Any = None


class History:
    def __init__(self, on_step: Callable[[str], None]) -> None:
        """`on_step` hears of each step as it begins, in case the process does not outlive it."""
        self._on_step = on_step
        # The dlight rule and the schedule primitive that have begun and not ended.
        self.rule: Any = None
        self._call: _Call | None = None
        self._is_in_primitive = False
        # Whether every function has had its turn to be scheduled.
        self._is_scheduled = False
        self.mirror = Mirror()
        self.snapshots: list[Snapshot] = []
        # The passes that have begun and not ended, outermost first.
        self.running: list[str] = []
        self._calls: list[_Call] = []
        self._applied: list[tuple[Any, Node, list[_Call]]] = []

    @contextlib.contextmanager
    def recording(self, rules: RuleTracer) -> Iterator[None]:
        def before_pass(mod: Any, name: str) -> None:
            self.running.append(name)
            self._announce()

        def after_pass(mod: Any, name: str) -> None:
            self._after_pass(self.running.pop(), mod)
            self._announce()

        traced = {name: self._traced(name, method) for name, method in primitives().items()}
        with (
            instrumented(before_pass, after_pass),
            mock.patch.multiple(s_tir.Schedule, **traced),
            mock.patch.object(rules, "around", self._around_rule),
        ):
            yield

    def begin(self, first: Step, mod: Any, *, is_scheduled: bool) -> None:
        """With the module as the case defines it. Its own schedule's primitives come before it."""
        functions = self.mirror.functions(mod, {})
        scheduled = frozenset(functions if is_scheduled else ())
        # The last primitive may have been refused.
        self._is_scheduled, self._call = is_scheduled, None
        self.snapshots = [Snapshot(first, functions, scheduled, primitives=self.calls_so_far())]

    def calls_so_far(self) -> tuple[Primitive, ...]:
        """Of the schedule in hand, with the one that has begun and not ended."""
        return self._mirrored([*self._calls, *([self._call] if self._call else [])], {}, "main")

    def _announce(self) -> None:
        if self.snapshots or self._call:
            step = self.failed_step() or Step(name=CODE_GENERATION)
            self._on_step(f"{step.name} {step.part}" if step.name == SCHEDULE else step.name)

    def _around_rule(self, apply: Callable[..., Any], rule: Any, function: Any, *rest: Any) -> Any:
        self.rule, self._calls, self._call = rule, [], None
        self._announce()
        schedule = apply(rule, function, *rest)
        if schedule is not None and len({*self.steps()}) == 1:
            result = _function(schedule[0] if isinstance(schedule, list) else schedule)
            self._applied.append((rule, self.mirror.of(result.body), self._calls))
        self.rule = None
        return schedule

    def _add_rules(self, functions: Functions) -> None:
        """A step for each function that a rule has scheduled, now that their names are known."""
        applied, self._applied = self._applied, []
        for rule, body, calls in applied:
            last = self.snapshots[-1]
            for name in (
                name for name, each in functions.items() if each.fields.get("body") is body
            ):
                parts = self._mirrored(calls, last.functions, name)
                call = f"dl.ApplyDefaultSchedule(dl.gpu.{type(rule).__name__}())"
                now = last.functions | {name: functions[name]}, last.scheduled | {name}
                self.snapshots.append(Snapshot(_rule_step(rule), *now, last.passed, call, parts))

    def failed_step(self) -> Step | None:
        """The one that has begun and not ended."""
        if self.rule is not None:
            return _rule_step(self.rule).but(part=self._call.name if self._call else "")
        if self._call and not self.snapshots:
            return primitive_step(self._call.name)
        return next(map(_pass_step, self.steps()), None)

    def steps(self) -> list[str]:
        return [name for name in self.running if name not in _CONTAINERS]

    def _after_pass(self, name: str, mod: Any) -> None:
        if not self.snapshots or name in _CONTAINERS or self.steps():
            return
        functions = self.mirror.functions(mod, self.snapshots[-1].functions)
        self._add_rules(functions)
        last, step = self.snapshots[-1], _pass_step(name)
        # Once Relax has gone to the virtual machine, passes see only some of the functions.
        if not any(function.tag == "Function" for function in functions.values()):
            functions = last.functions | functions
        self._is_scheduled |= step.name in _SCHEDULING
        scheduled = frozenset(functions) if self._is_scheduled else last.scheduled
        if step.name == "MetaSchedule":
            # It leaves a function alone if no sample is valid.
            scheduled |= {n for n, each in functions.items() if each is not last.functions.get(n)}
        passed = last.passed | {step.name}.intersection(MILESTONES)
        snapshot = Snapshot(step, functions, scheduled, passed, pass_call(name))
        # ThreadSync runs once for each scope of memory, and only all of those are one step.
        if step == last.step and step.name in MILESTONES:
            self.snapshots.pop()
        if snapshot[1:4] != self.snapshots[-1][1:4]:
            self.snapshots.append(snapshot)

    def _traced(self, name: str, method: Any) -> Any:
        @functools.wraps(method)
        def traced(schedule: Any, *arguments: Any, **options: Any) -> Any:
            # What a primitive, or a fix of it, does with others is a part of it.
            if self._is_in_primitive:
                return method(schedule, *arguments, **options)
            given = _by_name(method, arguments) | options
            given = {key: _resolved(schedule, key, each) for key, each in given.items()}
            call = self._call = _Call(name, given, _function(schedule))
            self._announce()
            with mock.patch.object(self, "_is_in_primitive", True):
                result = method(schedule, *arguments, **options)
            self._call = None
            self._calls.append(call._replace(after=_function(schedule)))
            return result

        return traced

    def _mirrored(self, calls: list[_Call], others: Functions, name: str) -> tuple[Primitive, ...]:
        def module(function: Any) -> Functions:
            return {} if function is None else others | {name: self.mirror.of(function)}

        return tuple(
            Primitive(
                call.name,
                {key: self.mirror.of(each) for key, each in call.arguments.items()},
                module(call.before),
                module(call.after),
            )
            for call in calls
        )


def _by_name(method: Any, arguments: tuple[Any, ...]) -> dict[str, Any]:
    parameters = inspect.getargs(inspect.unwrap(method).__code__)
    names = parameters.args[1:]
    rest = {parameters.varargs: arguments[len(names) :]} if parameters.varargs else {}
    return dict(zip(names, arguments, strict=False)) | rest


def _resolved(schedule: Any, parameter: str, value: Any) -> Any:
    """The loop, the block or the number that a schedule's handle stands for."""
    if isinstance(value, list | tuple):
        return [_resolved(schedule, parameter, each) for each in value]
    # The primitive itself complains of a handle that has expired.
    with contextlib.suppress(Exception):
        if isinstance(value, str) and parameter == "block":
            return schedule.get(schedule.get_sblock(value))
        if type(value).__name__.endswith("RV") or isinstance(value, tvm.ir.Expr):
            return schedule.get(value)
    return value


def _function(schedule: Any) -> Any:
    return next(iter(schedule.mod.functions.values()))


def _rule_step(rule: Any) -> Step:
    return Step(name=f"dlight {type(rule).__name__}", file=python_file(type(rule)))


def _pass_step(name: str) -> Step:
    last = name.rpartition(".")[2]
    # Our fixes have passes of their own.
    homes = relax.transform, relax.backend, s_tir.transform, tirx.transform, dlight
    maker = next((getattr(home, last) for home in homes if hasattr(home, last)), None)
    # One that is written in Python is a class.
    file = python_file(maker) if inspect.isclass(maker) else pass_file(name) * bool(maker)
    return Step(name=last, file=file)
