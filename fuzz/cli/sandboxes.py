"""From the options that commands share to a setup and a pool of sandboxes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fuzz.devices import DEVICES, choose_device
from fuzz.output import note
from fuzz.sandbox.pool import LocalPool
from fuzz.tvm import releases
from oracles.setup import Patch, Setup, is_folder
from triage import files
from triage.errors import BadInput

# Starting a sandbox costs as much as this many cases, so fewer do not earn another.
_INPUTS_PER_SANDBOX = 16


class SetupOptions(NamedTuple):
    device: str
    stock: bool
    fixes: bool
    patches: Sequence[Path] | None
    tvm: str | None

    def resolve(self, *, on_this_machine: bool = True) -> Setup:
        if self.stock and self.fixes:
            raise BadInput("give --stock or --fixes, not both.")
        tvm = releases.canonical(self.tvm) if self.tvm else None
        patches = tuple(Patch(name=p.name, source=files.read_python(p)) for p in self.patches or ())
        if tvm and on_this_machine:
            releases.overlay_for(tvm)
        # Our fixes must not hide a regression in someone's own build.
        fixes = self.fixes or not (self.stock or is_folder(tvm))
        setup = Setup(tvm=tvm, fixes=fixes, patches=patches)
        if on_this_machine:
            return setup.but(device=choose_device(self.device))
        # Each worker of a cluster settles `auto` for itself.
        return setup if self.device == "auto" else setup.but(device=self.device)


def local_pool(setup: Setup, jobs: int | None, inputs: int | None = None) -> LocalPool:
    device = DEVICES[setup.device]
    if jobs is None:
        jobs = device.default_jobs(len(os.sched_getaffinity(0)))
        if inputs is not None:
            jobs = min(jobs, 1 + inputs // _INPUTS_PER_SANDBOX)
    return LocalPool(jobs, device.sandbox_variables())


def announce(pool: LocalPool, setup: Setup) -> None:
    note(str(pool.submit(lambda sandbox: sandbox.environment(setup)).result()))
