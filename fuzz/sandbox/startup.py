"""Loads the device and then TVM, in the order that they need."""

import contextlib
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from fuzz.devices import DEVICES
from fuzz.sandbox import fork_guard
from fuzz.sandbox.messages import Start
from fuzz.tvm.loading import load_tvm, require_cuda

if TYPE_CHECKING:
    from fuzz.sandbox.harness import Harness


def start_harness(start: Start) -> "Harness":
    warnings.simplefilter("ignore")
    workdir = Path(start.workdir)
    # Under compute-sanitizer nothing is forked.
    watching = contextlib.nullcontext if start.instrumented else fork_guard.watching
    with watching("Python's own start (sitecustomize, a .pth file or LD_PRELOAD)"):
        device = DEVICES[start.device](workdir, instrumented=start.instrumented)
    with watching("loading TVM"):
        loaded = load_tvm(start.overlay)
        require_cuda(loaded)
    with watching("reading our fixes"):
        from fuzz.sandbox.harness import Harness

        return Harness(device, loaded, workdir)
