import ast

import numpy as np
import onnx
import pytest

from fuzz.checking.remedies import require_free
from oracles.outcome import Outcome, Symptom
from tests.commands import python, tvm_fuzz
from tests.support import PASSES, STOCK, chain, json_lines, onnx_model, tensor
from triage.blame.cures import helped_by
from triage.blame.ways_around import way_around
from triage.errors import BadInput

TWO_BUGS = """(float[4] x, int32[4] n) => (float[4] y, int32[4] m) <float two = {2}> {
    y = Pow(x, two)
    m = Shrink <bias = 1.5, lambd = 1.5> (n)
}"""


def crash(message, *acted):
    symptom = Symptom(kind="crash", stage="compile", message=message)
    return Outcome(verdict="finding", symptom=symptom, fixes=acted)


@pytest.mark.slow
def test_a_remedy_has_just_the_fixes_that_a_model_needs_and_refuses_another_tvm(tmp_path):
    onnx.save(onnx_model(TWO_BUGS), tmp_path / "m.onnx")
    np.savez(tmp_path / "m.npz", x=[-2.0, -1, 1, 3], n=[-5, 0, 2, 7])
    done = tvm_fuzz("check", "m.onnx", "--remedy", "cure.py", "--json", cwd=tmp_path)
    *stock, mended = json_lines(done.stdout)
    assert (done.returncode, [each["verdict"] for each in stock]) == (1, ["finding"] * 2)
    assert (mended["verdict"], mended["remedy"]) == ("pass", "cure.py")
    assert mended["fixes"] == ["pow_of_negative", "shrink_of_integers"]

    text = (tmp_path / "cure.py").read_text()
    defined = {getattr(node, "name", "") for node in ast.parse(text).body}
    assert "around_pass" not in defined
    require_free(tmp_path / "cure.py")
    program = "import sys, cure; assert 'fuzz' not in sys.modules"
    program += "; del sys.modules['cure']; import tvm; tvm.__version__ = '9'; import cure"
    run = python("-c", program, cwd=tmp_path)
    assert "ImportError: this remedy was proven on TVM 0.27" in run.stderr


@pytest.mark.parametrize(
    ("name", "said"),
    [("mine.py", "is not a remedy"), ("cure.txt", "must end in .py"), ("no/c.py", "no folder")],
)
def test_a_remedy_overwrites_no_other_file(tmp_path, name, said):
    (tmp_path / "mine.py").write_text("import tvm\n")
    with pytest.raises(BadInput, match=said):
        require_free(tmp_path / name)


def test_the_fixes_of_the_bugs_before_one_that_has_none_are_found():
    def retry(setup):
        on = {*(setup.only_fixes or ("a", "b", "idle"))}
        return crash(next(bug for bug in "bac" if bug not in on), *sorted(on))

    assert helped_by(crash("b"), STOCK, retry) == ("b", "a")
    assert helped_by(crash("c"), STOCK, retry) == ()


def test_a_way_around_is_named_only_if_it_works():
    def judge(case, setup):
        return PASSES if "tirx.Broken" in case.build.disabled_passes else crash("m")

    case = chain(tensor((3,)), "negative")
    ways = [way_around(case, crash("m"), step, STOCK, judge) for step in ("Broken", "Other")]
    assert ways == ["PassContext(disabled_pass=['tirx.Broken'])", ""]
