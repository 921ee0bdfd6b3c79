"""From the options that commands share to a setup and a pool of sandboxes."""

import inspect
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Option

from fuzz.devices import DEVICES, choose_device
from fuzz.output import note
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.owners import Owner, OwnerHere
from fuzz.sandbox.pool import LocalPool
from fuzz.tvm import releases
from generators.case import Case
from oracles.outcome import Baseline, DeviceName, Environment, Outcome, Patch, Setup
from triage import files
from triage.errors import BadInput

# Starting a sandbox costs as much as this many cases, so fewer do not earn another.
_INPUTS_PER_SANDBOX = 16
_PROGRESS_EVERY_S = 10


class SetupOptions(NamedTuple):
    """A command that takes one of these gets each field as an option."""

    device: Annotated[
        Literal["auto", DeviceName],
        Option(help="auto is the GPU if there is one, else the simulator."),
    ] = "auto"
    stock: Annotated[bool, Option("--stock", help="Leave out our fixes to TVM.")] = False
    fixes: Annotated[bool, Option("--fixes", help="Apply our fixes even to a changed TVM.")] = False
    patches: Annotated[
        list[Path] | None,
        Option("--patch", metavar="FILE", help="Run this after `import tvm`. Repeatable."),
    ] = None
    tvm: Annotated[
        str | None,
        Option(
            metavar="VERSION|DIR",
            help="Another release, a built checkout or a virtual environment.",
        ),
    ] = None

    def resolve(self, against: str | None = "none", *, on_this_machine: bool = True) -> Setup:
        """With no choice of baseline it is the pinned TVM, wherever that is not what is tested."""
        if self.stock and self.fixes:
            raise BadInput("give --stock or --fixes, not both.")
        tvm = releases.canonical(self.tvm) if self.tvm else releases.imported()
        patches = tuple(Patch(name=p.name, source=files.read_python(p)) for p in self.patches or ())
        # Our fixes must not hide a regression in someone's own build.
        fixes = self.fixes or not (self.stock or Setup(tvm=tvm).is_own_build)
        setup = Setup(tvm=tvm, fixes=fixes, patches=patches)
        if against != "none":
            baseline = releases.canonical(against, "--against") if against else None
            if patches or tvm != baseline:
                setup = setup.but(against=Baseline(tvm=baseline))
        if on_this_machine:
            # Whatever is wrong with either TVM is said before any work is done.
            for each in filter(None, (setup if tvm else None, setup.baseline)):
                releases.overlay_for(each.tvm)
            return setup.but(device=choose_device(self.device))
        # Each worker of a cluster settles `auto` for itself.
        return setup if self.device == "auto" else setup.but(device=self.device)


def local_pool(
    setup: Setup,
    jobs: int | None,
    inputs: int | None = None,
    owner: Callable[[dict[str, str]], Owner] = OwnerHere,
) -> LocalPool:
    device = DEVICES[setup.device]
    if jobs is None:
        jobs = device.default_jobs(len(os.sched_getaffinity(0)))
        if inputs is not None:
            jobs = min(jobs, 1 + inputs // _INPUTS_PER_SANDBOX)
    return LocalPool(jobs, device.sandbox_variables(), owner)


def announce(pool: LocalPool, setup: Setup) -> Environment:
    environment = pool.submit(Sandbox.environment, setup).result()
    note(str(environment))
    if setup.baseline:
        note(f"baseline: TVM {pool.submit(Sandbox.environment, setup.baseline).result().tvm}")
    return environment


def with_setup_options(command: Callable[..., int]) -> Callable[..., int]:
    """Spreads the parameter `options` over its fields. The command may declare one itself."""
    own = dict(inspect.signature(command).parameters)
    del own["options"]
    shared = {k: v for k, v in inspect.signature(SetupOptions).parameters.items() if k not in own}

    def spread(**given: Any) -> int:
        return command(SetupOptions(**{name: given.pop(name) for name in shared}), **given)

    spread.__signature__ = inspect.Signature([*own.values(), *shared.values()])  # type: ignore[attr-defined]
    return spread


class ReductionProgress:
    """For `Sandbox.on_smaller`. A quick reduction says nothing."""

    def __init__(self) -> None:
        self.smaller: list[tuple[Case, Outcome]] = []
        self._said = time.monotonic()

    def __call__(self, case: Case, outcome: Outcome) -> None:
        self.smaller.append((case, outcome))
        if time.monotonic() - self._said >= _PROGRESS_EVERY_S:
            self._said = time.monotonic()
            note(f"reducing: down to {case.describe()}")
