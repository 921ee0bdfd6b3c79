"""Users' files as they come."""

import numpy as np
import onnx
import pytest

from fuzz.cli import readers
from fuzz.cli.readers.onnx_files import OutOfScope, read_case
from tests.support import STOCK, onnx_model, patched
from triage.errors import BadInput

X = np.float32([[1, -2, 3], [4, 5, -6]])
ADD = "(float[{}, 3] x) => (float[{}, 3] y) <float[3] w = {{1, 2, 3}}> {{ y = Add(x, w) }}"


def plain(opset=18, rows=2):
    return onnx_model(ADD.format(rows, rows), opset)


def with_external_data(path):
    model = plain()
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([1, 2, 3]), "w"))
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, location="weights.bin")


def with_initializer_as_input(path):
    model = plain()
    model.graph.input.append(onnx.helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [3]))
    onnx.save(model, path)


def with_odd_name(path):
    model = plain()
    model.graph.input[0].name = model.graph.node[0].input[0] = "0/in put:'\"\n"
    onnx.save(model, path)


@pytest.mark.parametrize(
    "save",
    [
        with_external_data,
        with_initializer_as_input,
        with_odd_name,
        lambda path: onnx.save(plain(opset=7), path),
        lambda path: onnx.save(plain(opset=onnx.defs.onnx_opset_version()), path),
        lambda path: onnx.save(plain(rows="batch"), path),
        lambda path: onnx.save(plain(rows="?"), path),
    ],
)
def test_a_model_in_any_form_gets_the_same_verdict(sandbox, tmp_path, save):
    save(tmp_path / "m.onnx")
    case = read_case(tmp_path / "m.onnx", None)
    assert len(case.inputs) == 1
    assert sandbox.judge(case, STOCK).verdict == "pass"


def as_folder(folder):
    (folder / "test_data_set_0").mkdir()
    onnx.save_tensor(onnx.numpy_helper.from_array(X), folder / "test_data_set_0/input_0.pb")


@pytest.mark.parametrize(
    "save",
    [
        as_folder,
        lambda folder: np.savez(folder / "m.npz", x=X, unused=X),
        lambda folder: np.savez_compressed(folder / "m.npz", X),
        lambda folder: np.savez(folder / "m.npz", x=np.asfortranarray(X.astype(">f4"))),
    ],
)
def test_a_feed_beside_the_model_is_used(tmp_path, save):
    onnx.save(plain(), tmp_path / "m.onnx")
    save(tmp_path)
    np.testing.assert_array_equal(read_case(tmp_path / "m.onnx", None).feeds()[0]["x"], X)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": X}, r'no array for input "x" \(it has: X\)'),
        ({"x": X.astype("float64")}, "is float64, and the program takes float32"),
        ({"x": X.T}, r"shape \[3, 2\], not \[2, 3\]"),
        ({"x": np.array([None])}, "not a readable .npz"),
    ],
)
def test_a_feed_that_does_not_fit_says_why(tmp_path, arrays, cause):
    onnx.save(plain(), tmp_path / "m.onnx")
    np.savez(tmp_path / "m.npz", **arrays)
    with pytest.raises(BadInput, match=cause):
        read_case(tmp_path / "m.onnx", None)


def test_missing_external_data_is_named(tmp_path):
    with_external_data(tmp_path / "m.onnx")
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(BadInput, match=r"weights\.bin"):
        read_case(tmp_path / "m.onnx", None)


def test_a_tensor_past_the_limit_is_refused_before_it_is_made(tmp_path):
    onnx.save(plain(rows=2**40), tmp_path / "m.onnx")
    with pytest.raises(BadInput, match="the limit is"):
        read_case(tmp_path / "m.onnx", None)


def test_a_model_of_strings_is_out_of_scope(tmp_path):
    onnx.save(onnx_model("(string[1] x) => (string[1] y) { y = Identity(x) }"), tmp_path / "m.onnx")
    with pytest.raises(OutOfScope):
        read_case(tmp_path / "m.onnx", None)


RELAX = """
from tvm.script import ir as I, relax as R

@I.ir_module
class Module:
    @R.function
    def forward(x: R.Tensor(("n", 4), "float32")):
        return R.floor(x)
"""
LOOP = """
@T.prim_func(s_tir=True)
def rounded(a: T.Buffer((8,), "float32"), b: T.Buffer((8,), "float32")):
    for i in {}:
        with T.sblock("b"):
            v = T.axis.spatial({}, i)
            b[v] = T.floor(a[v])
"""
BOUND = 'T.thread_binding({}, thread="threadIdx.x")'
TRUNCATES = patched("""
import tvm_ffi
tvm_ffi.register_global_func(
    "tvm_callback_cuda_postproc", lambda code, _: code.replace("floorf(", "truncf("), override=True
)
""")


@pytest.mark.parametrize(
    ("text", "setup", "expected"),
    [
        (RELAX, STOCK, "pass"),
        (RELAX, TRUNCATES, "wrong-result: wrong values"),
        (LOOP.format("range(8)", 8), STOCK, "pass"),
        (LOOP.format("range(8)", 8), TRUNCATES, "wrong-result: wrong values"),
        (LOOP.format(BOUND.format(9), 9), STOCK, "memory: global read out of bounds"),
    ],
)
def test_tvmscript_is_judged_by_llvm_and_the_simulator(sandbox, tmp_path, text, setup, expected):
    (tmp_path / "repro.py").write_text(text)
    case = readers.read_script(sandbox, tmp_path / "repro.py", None, setup)
    assert str(sandbox.judge(case, setup)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = 1", "defines no IRModule"),
        ("1 / 0", "ZeroDivisionError"),
        ("import os; os.abort()", "SIGABRT"),
    ],
)
def test_a_script_with_no_program_says_why(sandbox, tmp_path, text, cause):
    (tmp_path / "repro.py").write_text(text)
    with pytest.raises(BadInput, match=cause):
        readers.read_script(sandbox, tmp_path / "repro.py", None, STOCK)


@pytest.mark.parametrize("setup", [STOCK, TRUNCATES])
def test_a_kernel_whose_values_nothing_judged_does_not_pass(sandbox, tmp_path, setup):
    (tmp_path / "repro.py").write_text(LOOP.format(BOUND.format(8), 8))
    outcome = sandbox.judge(readers.read_script(sandbox, tmp_path / "repro.py", None, setup), setup)
    assert (outcome.verdict, outcome.compared, outcome.launches) == ("inconclusive", 0, 1)
    assert "values were not compared" in outcome.message
