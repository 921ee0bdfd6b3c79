"""Sees which dlight rules a compile goes through."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from tvm.s_tir import dlight


class RuleTracer:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        # Is handed each rule's `apply` and its arguments, to call it.
        self.around: Callable[..., Any] = operator.call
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
            position = len(self.fired)
            self.fired.append(name)
            self._on_change()
            schedule = self.around(apply, *arguments, *options.values())
            if schedule is None:
                del self.fired[position]
                self._on_change()
            return schedule

        return traced
