"""The fixes and witnesses of one sandbox. Each that does not fit its TVM stands down alone."""

import functools
import importlib
from collections.abc import Callable, Iterable
from types import ModuleType

from fuzz.fixes import catalogue
from fuzz.fixes.kit import applied, board
from fuzz.fixes.scene import Scene
from oracles.outcome import Setup
from oracles.simulator.faults import OutOfSteps, Unmodelled


class Fixes:
    def __init__(self, on_act: Callable[[], None]) -> None:
        """It only reads them, so that a worker that is forked later can still be stock."""
        self._on_act = on_act
        # Why each has stood down.
        self.unfit: dict[str, str] = {}
        # On the request in hand.
        self.acted: list[str] = []
        self._setup = Setup(fixes=False)
        self._installs: list[tuple[str, Callable[[], None]]] = []
        self._modules: dict[str, ModuleType] = {}
        board.install = lambda name, install: self._installs.append((name, install))
        board.on_act, board.off = self._note, self
        for name in catalogue():
            self._try(name, functools.partial(self._import, name))
        board.install = self._try

    def install(self) -> None:
        for name, install in self._installs:
            self._try(name, install)

    def begin(self, setup: Setup) -> None:
        self._setup, self.acted = setup, []

    def __contains__(self, name: object) -> bool:
        """Whether that fix is off. A patch may be written as a fix, and is always on."""
        if name not in self._modules:
            return False
        only = self._setup.only_fixes
        is_left_out = name in self._setup.without_fixes or (only is not None and name not in only)
        return is_left_out or name in self.unfit or name in applied or not self._setup.fixes

    @property
    def active(self) -> list[str]:
        return [name for name in self._named(witnesses=False) if name not in self]

    def witnesses(self, scene: Scene) -> list[str]:
        """Those that hold."""

        def holds(module: ModuleType) -> bool:
            try:
                return scene.step.name in module.STEPS and bool(module.holds(scene))
            except (OutOfSteps, Unmodelled):  # Such as a node of another release.
                return False

        return [name for name in self._named(witnesses=True) if holds(self._modules[name])]

    def _named(self, *, witnesses: bool) -> Iterable[str]:
        return (name for name in self._modules if catalogue()[name].is_witness == witnesses)

    def _import(self, name: str) -> None:
        self._modules[name] = importlib.import_module(catalogue()[name].module)

    def _try(self, name: str, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            if name not in catalogue():
                raise
            self.unfit[name] = f"it does not fit ({str(error).partition(' (/')[0]})"

    def _note(self, name: str) -> None:
        if name in self._modules and name not in self.acted:
            self.acted.append(name)
            self._on_act()
