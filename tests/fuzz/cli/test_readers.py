"""Users' files as they come."""

import numpy as np
import onnx
import pytest

from fuzz.campaign.backlog import Failure
from fuzz.cli import readers
from fuzz.cli.readers.onnx_files import OutOfScope, read_case
from fuzz.feeds import read_feed
from generators.programs.graph.nodes import Node
from tests.support import STOCK, graph, onnx_model, tensor
from triage import files
from triage.corpus.store import Corpus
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
        ({"x": X.astype("int32")}, "is int32, and the program takes float32"),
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


@pytest.mark.parametrize("suffix", [".onnxtxt", ".txtpb", ".json"])
def test_a_text_form_is_the_same_model(tmp_path, suffix):
    onnx.save(plain(), path := tmp_path / f"m{suffix}")
    path.write_text(path.read_text().replace("\n", "\r\n"), encoding="utf-8-sig", newline="")
    case = readers.read(str(path), None, None, {}).content
    assert case.program.proto().graph.node[0].op_type == "Add"


def test_external_data_may_be_behind_a_link(tmp_path):
    (cache := tmp_path / "snapshot").mkdir()
    with_external_data(cache / "m.onnx")
    for name in ("m.onnx", "weights.bin"):
        (cache / name).rename(blob := tmp_path / f"blob{len(name)}")
        (cache / name).symlink_to(blob)
    [weights] = read_case(cache / "m.onnx", None).program.proto().graph.initializer
    assert onnx.numpy_helper.to_array(weights).tolist() == [1, 2, 3]


def test_external_data_outside_the_folder_is_refused(tmp_path):
    with_external_data(tmp_path / "m.onnx")
    model = onnx.load(tmp_path / "m.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights.bin"
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(BadInput, match="outside its folder"):
        read_case(tmp_path / "m.onnx", None)


@pytest.mark.parametrize("name", ["x.npy", "test_data_set_0/input_0.pb"])
def test_a_feed_may_be_one_tensor(tmp_path, name):
    onnx.save(plain(), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", X.astype("float64"))
    as_folder(tmp_path)
    [feed] = read_case(tmp_path / "m.onnx", read_feed(tmp_path / name)).feeds()
    np.testing.assert_array_equal(feed["x"], X, strict=True)


@pytest.mark.parametrize(
    ("declared", "shapes", "symbols"),
    [
        (["rows", "2*rows"], [3, 6], ["n0", "2*n0"]),
        (["a.b + 1", "a.b"], [4, 3], ["n1 + 1", "n1"]),
        (["n", "n//4"], [4, 1], ["n0", "n0//4"]),
        (["batch size", "2*m"], [3, 3], ["n0", "n1"]),
    ],
)
def test_dimensions_are_made_to_agree_and_lose_their_names(tmp_path, declared, shapes, symbols):
    model = onnx_model("(float[1] a, float[1] b) => (float[?] y) { y = Concat<axis=0>(a, b) }")
    for value, name in zip(model.graph.input, declared, strict=True):
        value.type.tensor_type.shape.dim[0].dim_param = name
    onnx.save(model, tmp_path / "m.onnx")
    case = read_case(tmp_path / "m.onnx", None)
    assert [(*t.shape, *t.symbols) for t in case.inputs] == [*zip(shapes, symbols, strict=True)]
    dims = [value.type.tensor_type.shape.dim[0] for value in case.program.proto().graph.input]
    assert [dim.dim_param for dim in dims] == symbols


def test_a_huge_broadcast_is_refused(tmp_path):
    text = "(float[1000000, 1] a, float[1000000] b) => (float[?, ?] y) { y = Add(a, b) }"
    onnx.save(onnx_model(text), tmp_path / "m.onnx")
    inputs = tensor((10**6, 1), name="a"), tensor((10**6,), name="b")
    case = graph(inputs, Node(op="add", operands=("a", "b"), results=("y",)))
    (tmp_path / "case.json").write_text(files.to_json(case))
    for name in ("m.onnx", "case.json"):
        with pytest.raises(BadInput, match="the limit is"):
            readers.read(str(tmp_path / name), None, None, {})


def test_a_waiting_failure_and_an_id_in_capitals_are_read(tmp_path):
    corpus = Corpus(tmp_path)
    entry = corpus.get("f37e00")
    failure = Failure(case=entry.case, outcome=entry.evidence, setup=STOCK)
    (tmp_path / "7.json").write_text(files.to_json(failure))
    for name in (str(tmp_path / "7.json"), "F37E00"):
        assert readers.read(name, None, corpus, {}).content == entry.case


@pytest.mark.parametrize("name", ["M.NPZ", "m.Npy", "TEST_DATA_SET_0/INPUT_0.PB"])
def test_a_feed_is_found_in_any_letter_case_and_named(tmp_path, name):
    onnx.save(onnx_model("(float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    values, path = np.arange(6, dtype="float32").reshape(2, 3), tmp_path / name
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        if name.endswith("PB"):
            file.write(onnx.numpy_helper.from_array(values).SerializeToString())
        else:
            (np.savez if name.endswith("Z") else np.save)(file, values)
    read = readers.read(str(tmp_path / "m.onnx"), None, None, {})
    np.testing.assert_array_equal(read.content.feeds()[0]["x"], values)
    assert read.inputs == str(tmp_path / name.partition("/")[0])


def test_two_feeds_that_differ_only_in_case_are_refused(tmp_path):
    (tmp_path / "s.py").write_text("x = 1")
    for name in ("s.npz", "S.npz"):
        np.savez(tmp_path / name, x=1)
    with pytest.raises(BadInput, match=r"S\.npz and .*s\.npz differ only in letter case"):
        readers.read(str(tmp_path / "s.py"), None, None, {})
