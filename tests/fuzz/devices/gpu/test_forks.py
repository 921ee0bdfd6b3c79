"""A sandbox forks its workers, so nothing may start CUDA before that."""

from importlib.util import find_spec

import pytest

from fuzz.sandbox import selftest
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import Request, Service
from oracles.outcome import Patch, Setup
from triage.errors import BrokenEnvironment

pytestmark = pytest.mark.slow

GPU = Setup(device="gpu", fixes=False)
START = "__import__('ctypes').CDLL('libcuda.so.1').cuInit(0)"
# As much of PyTorch as tvm_ffi touches.
TORCH = f"""
from types import SimpleNamespace

class Tensor:
    __dlpack_c_exchange_api__ = None

cuda = SimpleNamespace(is_available=lambda: {START} == 0, Stream=type("Stream", (), {{}}))

def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return type(name, (), {{}})
"""


def beside(pretend, folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return Sandbox(pretend | {"PYTHONPATH": f"{pretend['PYTHONPATH']}:{folder}"})


def test_it_starts_beside_cuda_pytorch_and_a_patch_may_start_cuda(pretend, tmp_path):
    files = {"torch/__init__.py": TORCH, "torch/version.py": ""}
    with beside(pretend, tmp_path, files) as sandbox:
        source = f"import torch; assert torch.cuda.is_available(); assert {START} == 0"
        sandbox.environment(GPU.but(patches=(Patch(name="start.py", source=source),)))
        selftest.checked_environment(sandbox, GPU)


def test_the_import_that_starts_cuda_is_named(pretend, tmp_path):
    files = {"cPickle.py": "import eager\nraise ImportError", "eager.py": START}
    said = "importing tvm.* -> cPickle -> eager started CUDA before the sandbox forked"
    with beside(pretend, tmp_path, files) as sandbox, pytest.raises(BrokenEnvironment, match=said):
        sandbox.environment(GPU)


# Makes any build of PyTorch ask the driver for its cards, as a CUDA build does.
AS_A_CUDA_BUILD = f"""
import wrapt

@wrapt.when_imported("torch")
def count_cards(torch):
    torch.cuda._is_compiled = lambda: True
    torch._C._cuda_getCurrentRawStream = None
    torch._C._cuda_getDeviceCount = lambda: int({START} == 0)

raise ImportError
"""


@pytest.mark.skipif(not find_spec("torch"), reason="it needs torch")
@pytest.mark.parametrize("device", ["gpu", "sim"])
def test_the_torch_family_loads_beside_cuda_pytorch(pretend, tmp_path, device):
    setup = Setup(device=device)
    with beside(pretend, tmp_path, {"cPickle.py": AS_A_CUDA_BUILD}) as sandbox:
        assert sandbox.call(Request(setup, Service.draw, ["torch"], 1, 0, 1, ()))[0] == "torch"
        source = f"import torch; assert torch.cuda.is_available() == {device == 'gpu'}"
        sandbox.environment(setup.but(patches=(Patch(name="cards.py", source=source),)))


def test_a_slow_import_that_fails_gives_its_own_error(pretend, tmp_path):
    files = {"torch/__init__.py": "raise OSError('libcudnn is missing')"}
    request = Request(GPU, Service.draw, ["torch"], 1, 0, 1, ())
    with (
        beside(pretend, tmp_path, files) as sandbox,
        pytest.raises(BrokenEnvironment, match="libcudnn is missing"),
    ):
        sandbox.call(request)
