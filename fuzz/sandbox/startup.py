"""Loads the device and then TVM, in the order that they need."""

import gc
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from fuzz.devices import DEVICES
from fuzz.sandbox.messages import Start
from fuzz.tvm.loading import load_tvm

if TYPE_CHECKING:
    from fuzz.sandbox.harness import Harness


def start_harness(start: Start) -> "Harness":
    warnings.simplefilter("ignore")
    workdir = Path(start.workdir)
    device = DEVICES[start.device](workdir, instrumented=start.instrumented)
    loaded = load_tvm(start.overlay)
    from fuzz.sandbox.harness import Harness

    harness = Harness(device, loaded, workdir)
    # The collector would otherwise touch, and so copy, every page in each fork.
    gc.freeze()
    return harness
