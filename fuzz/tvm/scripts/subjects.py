"""What a script gives us to check."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tvm import relax, tirx

from fuzz.tvm.scripts.lineage import Past
from generators.build import Build
from generators.handling import Handling

# In TVMScript that binds threads, or leaves its work to a library.
ON_DEVICE = re.compile(r"threadIdx|blockIdx|device_entry|call_packed")


@dataclass
class Subject:
    """One function of a module, with how it is built and the arguments of each call."""

    name: str
    mod: Any
    function: str
    past: Past
    build: Build
    handling: Handling
    calls: list[list[np.ndarray]] = field(default_factory=list)
    # Why it cannot even be compiled.
    obstacle: str = ""


def entries(mod: Any) -> list[str]:
    """The functions that are there to be called."""
    functions = {var.name_hint: each for var, each in mod.functions_items()}
    graphs = {name: each for name, each in functions.items() if isinstance(each, relax.Function)}
    chosen = graphs or {n: f for n, f in functions.items() if isinstance(f, tirx.PrimFunc)}
    public = [name for name, each in chosen.items() if "global_symbol" in (each.attrs or {})]
    return sorted(public or chosen)
