"""`from_fx` shares converters with the importer of exported programs, and so its fixes too."""

import pytest

from generators.case import Case
from generators.programs.pytorch import TorchModule
from tests.support import QUICK, tensor

pytestmark = pytest.mark.xdist_group("torch")

IMAGE = tensor((1, 2, 4, 4), name="x0")


@pytest.mark.parametrize(
    ("call", "inputs", "fix"),
    [
        ("torch.div(x0, x0 + 1)", (tensor([1, 2], "int64", "x0"),), "true_division_of_integers"),
        (
            "F.scaled_dot_product_attention(x0, x0, x0, scale=0.1)",
            (IMAGE,),
            "attention_ignores_scale",
        ),
        ("F.conv2d(x0, x0, padding=1)", (IMAGE,), "traced_keywords_ignored"),
        (
            "F.layer_norm(x0, [4], weight=x1)",
            (IMAGE, tensor((4,), name="x1")),
            "traced_keywords_ignored",
        ),
        ("nn.ELU(0.5)(x0)", (IMAGE,), "layer_options_ignored"),
        ("nn.LayerNorm([4], elementwise_affine=False)(x0)", (IMAGE,), "layer_without_weights"),
    ],
)
def test_a_fix_mends_a_traced_module(sandbox, call, inputs, fix):
    pytest.importorskip("torch")
    case = Case(program=TorchModule(calls=(call,), is_traced=True), inputs=inputs)
    symptom = sandbox.judge(case, QUICK.but(without_fixes=(fix,))).symptom
    assert symptom.kind == ("crash" if fix == "layer_without_weights" else "wrong-result")
    assert sandbox.judge(case, QUICK).verdict == "pass"


def test_an_extent_that_is_derived_from_another_reaches_the_importer(sandbox):
    pytest.importorskip("torch")
    inputs = (
        tensor((3,), name="x0").but(symbols=("n",)),
        tensor((6,), name="x1").but(symbols=("2*n",)),
    )
    program = TorchModule(calls=("torch.cat([x0, x0]) + x1",))
    case = Case(program=program, inputs=inputs, reruns=({"n": 5, "2*n": 10},))
    assert sandbox.judge(case, QUICK).compared == 16


@pytest.mark.parametrize(("rows", "verdict"), [(4, "pass"), (1, "inconclusive")])
def test_an_lstm_whose_weights_are_too_short_has_no_reference(sandbox, rows, verdict):
    shapes = (1, 1, 1), (rows, 1), (rows,), (4,)
    inputs = tuple(tensor(shape, name=f"x{n}") for n, shape in enumerate(shapes))
    call = "torch.lstm(x0, [x0, x0], [x1, x1, x2, x3], True, 1, 0.0, False, False, False)[0]"
    case = Case(program=TorchModule(calls=(call,)), inputs=inputs)
    assert sandbox.judge(case, QUICK).verdict == verdict
