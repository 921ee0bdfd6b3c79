import numpy as np
import pytest

from generators.arithmetic import Undefined
from generators.programs.graph.gradient import differentiated
from oracles.outcome import Setup
from tests.support import chain, tensor


def slope(values, *steps):
    case = differentiated(chain(tensor(values), *steps))
    return case.program.meaning([case.inputs[0].array()])[1]


def test_the_slope_is_that_of_the_loss_and_a_kink_is_left_out():
    found = slope([2.0, -1.0, 0.0], "relu")
    assert found.mask.tolist() == [False, False, True]
    assert found.compressed() == pytest.approx([np.cos(2), 0], abs=1e-6)


def test_a_root_has_no_slope_at_zero():
    assert slope([4.0], "relu", "sqrt")[0] == pytest.approx(np.cos(2) / 4, abs=1e-6)
    with pytest.raises(Undefined, match="no derivative"):
        slope([-4.0], "relu", "sqrt")


def test_a_slope_that_float64_loses_in_the_loss_is_no_wrong_result(sandbox):
    case = differentiated(chain(tensor([46.0, 2.5]), ("softmax", {"axis": 0})))
    assert str(sandbox.judge(case, Setup(quick=True))) == "pass"
