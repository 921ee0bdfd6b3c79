"""cupy as a second opinion."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pytest

from generators.arithmetic import Undefined
from generators.families import draw_case
from generators.ops import OPS
from oracles.reference import by_numpy
from oracles.reference.oracle import Aids
from oracles.reference.tolerance import NOMINAL, expect
from tests.support import ROOT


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
    sources = [*(ROOT / "generators").rglob("*.py"), ROOT / "oracles/reference/tolerance.py"]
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
    cupy = SimpleNamespace(**vars(np) | {"asarray": asarray})
    return by_numpy.judge(case, feed, outputs, Aids(None, cupy))


def raising(error):
    def asarray(*_):
        raise error

    return asarray


@pytest.mark.parametrize("error", [TypeError("no such dtype"), NotImplementedError(), Undefined()])
def test_what_cupy_lacks_costs_only_its_opinion(error):
    without, with_it = judge_with(raising(error)), judge_with(np.asarray)
    assert with_it == without._replace(by=(*without.by, "cupy"))
    assert (without.mismatch, without.doubt) == (None, "")


def test_cupys_lack_of_memory_reaches_the_sandbox():
    with pytest.raises(MemoryError):
        judge_with(raising(MemoryError()))
