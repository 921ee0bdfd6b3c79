"""cupy as a second opinion."""

import math
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from generators.arithmetic import Undefined
from generators.families import draw_case
from generators.ops import OPS
from oracles.reference.by_numpy import judge_by_meaning
from oracles.reference.tolerance import NOMINAL, expect

ROOT = Path(__file__).parents[2]


class Recorder:
    """numpy, noting the names that are asked of it."""

    def __init__(self):
        self.names = set()

    def __getattr__(self, name):
        self.names.add(name)
        return getattr(np, name)


def test_cupy_has_every_name_that_a_reference_uses(monkeypatch):
    cupy = pytest.importorskip("cupy")
    special = pytest.importorskip("cupyx.scipy.special")
    sources = [*(ROOT / "generators").rglob("*.py"), ROOT / "oracles" / "reference.py"]
    names = {name for path in sources for name in re.findall(r"\bxp\.([\w.]+)", path.read_text())}
    assert special.erf
    monkeypatch.setattr(special, "erf", np.vectorize(math.erf, otypes=[float]))
    # Some rows look theirs up by name.
    recorder = Recorder()
    for index in range(10 * len(OPS)):
        _, case = draw_case(("graph", "schedule"), 1, index, 1)
        expect(case.program, case.feeds()[0], NOMINAL, xp=recorder)
    missing = []
    for name in names | recorder.names:
        found = cupy
        for part in name.split("."):
            found = getattr(found, part, None)
        missing += [name] * (found is None)
    assert not missing


def judge_with(asarray):
    _, case = draw_case(("matvec",), 1, 0, 1)
    feed = case.feeds()[0]
    outputs = [e.nominal.astype(e.dtype) for e in expect(case.program, feed, NOMINAL)]
    return judge_by_meaning(case, feed, outputs, SimpleNamespace(**vars(np) | {"asarray": asarray}))


def raising(error):
    def asarray(*_):
        raise error

    return asarray


@pytest.mark.parametrize("error", [TypeError("no such dtype"), NotImplementedError(), Undefined()])
def test_what_cupy_lacks_costs_only_its_opinion(error):
    assert judge_with(raising(error)) == judge_with(np.asarray) == (None, False, "")


def test_cupys_lack_of_memory_reaches_the_sandbox():
    with pytest.raises(MemoryError):
        judge_with(raising(MemoryError()))
