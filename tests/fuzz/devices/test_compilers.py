"""TVM's own environment variables for compiling CUDA are honoured, or refused by name."""

import shutil
import tempfile

import pytest

from fuzz.sandbox.client import Sandbox
from generators.programs.graph.nodes import Node
from tests.support import STOCK, chain, graph, patched, tensor
from triage.errors import BadInput

SQUARE_OF_NEGATIVE = graph(
    (tensor([-2, -3]), tensor([2, 2], name="y")),
    Node(op="power", operands=("x", "y"), results=("z",)),
)


def having(**variables):
    return patched(f"import os\nos.environ.update({variables!r})")


def test_the_switch_for_fast_math_does_nothing_without_nvcc(sandbox):
    setup = having(TVM_CUDA_NVCC_NO_FAST_MATH="1")
    assert sandbox.judge(SQUARE_OF_NEGATIVE, setup).symptom.kind == "wrong-result"
    assert "TVM_CUDA_NVCC_NO_FAST_MATH=1" in str(sandbox.environment(setup))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="it needs nvcc")
def test_nvcc_without_fast_math_has_a_power_of_a_negative_base():
    with Sandbox({"TVM_CUDA_COMPILE_MODE": "nvcc", "TVM_CUDA_NVCC_NO_FAST_MATH": "1"}) as sandbox:
        assert sandbox.judge(SQUARE_OF_NEGATIVE, STOCK).verdict == "pass"


def test_further_options_reach_nvrtc(sandbox):
    setups = STOCK, having(TVM_CUDA_NVRTC_EXTRA_OPTS="--ftz=false")
    case = chain(tensor((3,)), "square")
    flushes = ["mul.ftz.f32" in sandbox.judge(case, each).ptx.instructions for each in setups]
    assert flushes == [True, False]


@pytest.mark.parametrize(
    "variables",
    [
        {"TVM_CUDA_COMPILE_MODE": "nvcc", "PATH": ""},
        {"TVM_CUDA_COMPILE_MODE": "clang"},
        {"TVM_CUDA_NVRTC_EXTRA_OPTS": "--no-such-option"},
        {"TVM_CUDA_PTXAS_EXTRA_OPTS": "--no-such-option"},
        {"TVM_COMPILE_FORCE_FALLBACK": "1"},
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(sandbox, variables):
    with pytest.raises(BadInput, match=next(iter(variables))):
        sandbox.judge(SQUARE_OF_NEGATIVE, having(**variables))


@pytest.mark.slow
def test_a_precompiled_header_serves_every_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def made_by_a_worker_that_holds(megabytes):
        setup = patched(f"import mmap, sys\nsys.held = mmap.mmap(-1, {megabytes} << 20)")
        assert sandbox.judge(chain(tensor((3,)), "square"), setup).verdict == "pass"
        return {(path, path.stat().st_mtime_ns) for path in tmp_path.rglob("*.pch")}

    with Sandbox() as sandbox:
        assert made_by_a_worker_that_holds(300) == made_by_a_worker_that_holds(600) != set()
