"""Sees which dlight rules and passes a compile goes through, and leaves rules out."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tvm
from tvm.s_tir import dlight


class RuleTracer:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self.without: Sequence[str] = ()
        # Those that scheduled a function or raised, in order.
        self.fired: list[str] = []

    def install(self) -> None:
        rules = [dlight.ScheduleRule]
        for rule in rules:
            rules += rule.__subclasses__()
            if ".dlight.gpu." in rule.__module__ and "apply" in vars(rule):
                rule.apply = self._traced(rule.__name__, rule.apply)

    def _traced(self, name: str, apply: Any) -> Any:
        @functools.wraps(apply)
        def traced(*arguments: Any, **options: Any) -> Any:
            if name in self.without:
                return None
            position = len(self.fired)
            self.fired.append(name)
            self._on_change()
            schedule = apply(*arguments, **options)
            if schedule is None:
                del self.fired[position]
                self._on_change()
            return schedule

        return traced


class PassTracer:
    """Within its `with`, every new PassContext reports to it."""

    def __init__(self) -> None:
        self.ran: list[str] = []
        self.running: list[str] = []

    def __enter__(self) -> "PassTracer":
        tracer = self

        @tvm.instrument.pass_instrument  # type: ignore[untyped-decorator, unused-ignore]
        class Instrument:
            def run_before_pass(self, mod: Any, info: Any) -> None:
                tracer.ran.append(str(info.name))
                tracer.running.append(str(info.name))

            def run_after_pass(self, mod: Any, info: Any) -> None:
                tracer.running.pop()

        context = tvm.transform.PassContext
        self._original = context.__init__
        context.__init__ = functools.partialmethod(self._original, instruments=[Instrument()])
        return self

    def __exit__(self, *error: object) -> None:
        tvm.transform.PassContext.__init__ = self._original
