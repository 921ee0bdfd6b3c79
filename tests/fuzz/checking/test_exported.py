"""Exported PyTorch programs, as files and in scripts."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest

from fuzz.campaign.findings import known_in
from fuzz.checking.checker import Checker
from fuzz.checking.models import check_model
from fuzz.cli import readers
from fuzz.cli.readers import pt2_files
from fuzz.feeds import FeedFile
from fuzz.sandbox.messages import Request, Service
from generators.case import Case
from generators.programs.pytorch.graph import AtenGraph, Step
from tests.support import STOCK, tensor
from triage.corpus.store import Corpus
from triage.errors import BadInput
from triage.matching import Known

pytestmark = pytest.mark.xdist_group("torch")

MODEL = """
import torch

class Mix(torch.nn.Module):
    def forward(self, x, y):
        return torch.add(x, y, alpha=2)

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.ModuleDict({"mix": Mix()})
        self.register_buffer("scale", torch.rand(4).bfloat16(), persistent=False)

    def forward(self, pair, *, more):
        return {"y": self.head["mix"](pair[0] * self.scale, pair[0]), "none": None, "z": more}

n, x = torch.export.Dim("n", min=3, max=20), torch.rand(5, 4).bfloat16()
shapes = {"pair": [{0: n}], "more": {0: n + 1}}
program = torch.export.export(Model(), ([x[1:].clone(),],), {"more": x}, dynamic_shapes=shapes)
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    torch = pytest.importorskip("torch")
    exec(MODEL, names := {})
    torch.export.save(names["program"], path := tmp_path_factory.mktemp("exported") / "m.pt2")
    return path


@pytest.fixture
def load(sandbox, saved):
    def load(feed=None, **dims):
        return sandbox.read_exported(readers.read(str(saved), feed, None, dims).content, STOCK)

    return load


def test_the_wrong_node_is_named_with_its_module_and_saved(pool, load, tmp_path):
    corpus = Corpus(tmp_path)
    checker = Checker(STOCK, Known, True, lambda: lambda *smaller: None)
    [wrong] = check_model(pool, checker, load().content, "m.pt2")
    assert wrong.nodes[0].endswith(" (add) in head.mix")
    assert wrong.mended_by == ("alpha_ignored",)
    _, entry = wrong.found[0].store(corpus)
    assert entry.case.describe() == "PyTorch add(float32[], float32[])"
    repro = [sys.executable, "-m", "fuzz.devices.sim", tmp_path / entry.id / "repro.py"]
    assert "mismatch" in subprocess.run(repro, capture_output=True, text=True).stderr


def test_it_passes_with_our_fixes_at_each_size_in_its_range(sandbox, load):
    case, inputs, dimensions = load()
    assert (inputs, dimensions[0]) == ("its examples", "pair_0.0")
    assert [case.say(sizes) for sizes in (*case.reruns, *case.dry_runs)] == [
        f"pair_0.0={size}" for size in (3, 9, 20)
    ]
    outcome = sandbox.judge(case, STOCK.but(fixes=True))
    assert (outcome.verdict, outcome.compared) == ("pass", 4 * (4 + 3 + 9 + 5 + 4 + 10))
    product, *_ = sandbox.call(Request(STOCK, Service.parts, case, ()))
    [part] = product.cases
    assert part.describe() == "PyTorch mul(bfloat16[n0=4, 4], const bfloat16[4])"
    assert Case.model_validate_json(part.model_dump_json()) == part


def test_sizes_outside_its_range_are_refused(load, tmp_path):
    with pytest.raises(BadInput, match=r"pair_0\.0=21: it takes 3 to 20"):
        load(**{"pair_0.0": (5, 21)})
    feed = FeedFile(tmp_path, {"pair_0": np.ones((6, 4)), "more": np.ones((6, 4))})
    with pytest.raises(BadInput, match=r'"more" has shape \[6, 4\], and should have \[7, 4\]'):
        load(feed)


def test_a_script_names_its_wrong_node(checked, saved, tmp_path):
    text = f"""{MODEL}
from tvm.relax.frontend.torch import from_exported_program
mod = from_exported_program(program)
"""

    def knowing(setup, known, *rest):
        return Checker(setup, lambda: known_in(Corpus(tmp_path)), *rest)

    [wrong] = checked(text, kind=knowing)
    assert wrong.nodes[0].endswith(" (add) in head.mix")
    assert wrong.found[0].finding.known_as.endswith("6016af")


@pytest.mark.parametrize(
    ("member", "error"),
    [
        ("m/data.pkl", "not an exported program: torch.save"),
        ("m/models/model.json", "Install tvm-fuzz with its `torch` extra"),
    ],
)
def test_a_file_that_cannot_be_loaded_is_refused_unread(tmp_path, monkeypatch, member, error):
    monkeypatch.setattr(pt2_files, "find_spec", lambda name: None)
    with zipfile.ZipFile(tmp_path / "m.pt2", "w") as archive:
        archive.writestr(member, "")
    with pytest.raises(BadInput, match=error):
        readers.read(str(tmp_path / "m.pt2"), None, None, {})


def test_a_cancellation_after_a_product_is_within_its_bound(sandbox):
    """The importer names the product's dtype. Far below zero, GELU keeps only a few bits."""
    pytest.importorskip("torch")
    steps = (
        Step(call="aten.mm.default({0}, {1})", operands=("x0", "x1"), results=("v0",)),
        Step(call="aten.gelu.default({0})", operands=("v0",), results=("v1",)),
    )
    column = [[each] for each in np.linspace(-5.5, 3, 2000)]
    inputs = tensor(column, name="x0"), tensor([[1]], name="x1")
    case = Case(program=AtenGraph(steps=steps, outputs=("v1",)), inputs=inputs)
    assert sandbox.judge(case, STOCK).verdict == "pass"
