"""The GPU path, from the shim to the corpus."""

import pytest

from fuzz.campaign import findings
from fuzz.cli.replay import replay_entry
from fuzz.sandbox import sanitizer, selftest
from fuzz.sandbox.messages import Request, Service
from generators.case import Case
from generators.inputs import Fill, Input
from generators.programs.graph import Graph
from generators.programs.graph.nodes import Node
from oracles.outcome import Patch, Setup
from triage.matching import Known
from triage.pipeline import identify

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("card")]

GPU, SIM = Setup(device="gpu", fixes=False), Setup(fixes=False)
PLANT = """
import re, tvm_ffi

@tvm_ffi.register_global_func("tvm_callback_cuda_postproc", override=True)
def edit(code, target):
    return re.sub({!r}, {!r}, code)
"""


def planted(pattern, replacement):
    return (Patch(name="bug.py", source=PLANT.format(pattern, replacement)),)


NO_STORE = planted(r"(\w+\[[^\n]*\] = )", r"if (0) \1")
WILD_STORE = planted(r"\] = ", " + (1LL << 36)] = ")


def negative(size=5):
    return Case(
        program=Graph(
            nodes=(Node(op="negative", operands=("x",), results=("y",)),), outputs=("y",)
        ),
        inputs=(Input(name="x", shape=(size,), dtype="float32", data=Fill(mode="count", low=1)),),
    )


def test_self_test_passes_on_the_cards_own_architecture(sandbox):
    environment = selftest.checked_environment(sandbox, GPU)
    assert environment.card_arch in environment.device
    outcome = sandbox.judge(negative(), GPU)
    assert outcome.card_arch == environment.card_arch != ""
    assert "cupy" in outcome.judged_by


def test_poison_shows_a_missing_store(sandbox):
    # First, so that the memory may still hold the right answer.
    assert sandbox.judge(negative(), GPU).verdict == "pass"
    outcome = sandbox.judge(negative(), GPU.but(patches=NO_STORE))
    assert outcome.symptom.kind == "wrong-result"
    assert float(outcome.mismatch.first[0].actual) == pytest.approx(1.3058e36, rel=1e-3)


def test_workspaces_are_poisoned_too(sandbox):
    source = """
from ctypes import CDLL, c_size_t, c_void_p, create_string_buffer

allocate, cuda = CDLL("libtvm_runtime.so").TVMBackendAllocWorkspace, CDLL(None)
allocate.restype, seen = c_void_p, create_string_buffer(8)
cuda.cudaMemcpyAsync(seen, c_void_p(allocate(2, 0, c_size_t(8), 2, 32)), c_size_t(8), 2, None)
cuda.cudaStreamSynchronize(None)
assert seen.raw == bytes([0x7B] * 8), seen.raw
"""
    sandbox.environment(GPU.but(patches=(Patch(name="peek.py", source=source),)))


def test_a_sticky_error_costs_one_fork(sandbox):
    wild_if_long = planted(r"(?s)(< 7\b.*?)\] = ", r"\1 + (1LL << 36)] = ")
    setup = GPU.but(patches=wild_if_long)
    for _ in range(2):
        assert str(sandbox.judge(negative(7), setup)) == "memory: illegal address"
        assert sandbox.judge(negative(), setup).verdict == "pass"


@pytest.mark.parametrize(
    ("size", "said"),
    [(1 << 39, "inconclusive: out of memory"), (1 << 50, "memory: impossible allocation")],
)
def test_out_of_memory_is_a_finding_only_where_no_card_has_that_much(sandbox, size, said):
    hog = "import tvm\n"
    hog += f"tvm.runtime.tensor = lambda _, device: tvm.runtime.empty(({size},), 'int8', device)"
    outcome = sandbox.judge(negative(), GPU.but(patches=(Patch(name="hog.py", source=hog),)))
    assert str(outcome) == said


@pytest.mark.parametrize("card", ["pretend"], indirect=True)
def test_a_kernel_that_the_watchdog_stops_is_a_launch_error(sandbox):
    stop = """
import ctypes, tvm_ffi

@tvm_ffi.register_global_func("tvm_callback_cuda_postproc", override=True)
def stop(code, target):
    ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "pretend_sticky").value = 702
    return code
"""
    outcome = sandbox.judge(negative(), GPU.but(patches=(Patch(name="stop.py", source=stop),)))
    assert str(outcome) == "launch: launch timed out"


def test_the_card_agrees_with_the_simulator(sandbox, card):
    """It may hide a fault, but what it shows, or what the simulator computes, must be the same."""
    arch, compared = sandbox.environment(GPU).card_arch, 0
    families = ("sub-byte",) if card else ("graph", "schedule", "matvec", "sub-byte")
    for index in range(4 if card else 300):
        _, case = sandbox.call(Request(SIM, Service.draw, families, 1, index, 1, ()))
        case = case.built_with(arch=arch)
        simulated, real = sandbox.judge(case, SIM), sandbox.judge(case, GPU)
        assert real.verdict != "harness-error", real.traceback
        is_hidden = simulated.symptom and simulated.symptom.kind in ("memory", "race")
        if not is_hidden and "inconclusive" not in (simulated.verdict, real.verdict):
            assert real.verdict == simulated.verdict, f"case {index}: {real} against {simulated}"
            compared += 1
    assert compared


def test_a_finding_is_named_by_the_simulator_and_replays(sandbox, card):
    on_gpu = GPU.but(patches=WILD_STORE, quick=True)
    outcome = sandbox.judge(negative(1), on_gpu)
    entry = findings.triage(sandbox, negative(1), outcome, on_gpu, Known())[0].finding.entry
    assert entry.case.build.arch == sandbox.environment(GPU).card_arch
    assert str(entry.symptom) == "memory: illegal address"

    setup = SIM.but(patches=WILD_STORE, quick=True)
    simulated = sandbox.judge(negative(1), setup)
    assert not simulated.shows(entry.symptom)
    assert entry.signatures == (
        identify(negative(1), simulated, setup, sandbox, Known()).signature,
    )
    on_sim = tuple(seen for seen in entry.outcomes if seen.device == "sim")
    assert str(simulated.symptom) in {seen.symptom for seen in on_sim}

    for known in (entry, entry.but(outcomes=on_sim, evidence=simulated)):
        assert replay_entry(sandbox, known, setup.but(device="gpu")).change == "none"

    if not card and sanitizer.executable():
        assert entry.evidence.sanitizer.startswith("memcheck: Invalid __global__ write")


@pytest.mark.gpu
@pytest.mark.parametrize("card", ["real"], indirect=True)
@pytest.mark.parametrize("command", ["doctor", "replay", "replay --sanitize"])
def test_commands_on_a_real_card(card, tvm_fuzz, command):
    if "--sanitize" in command and not sanitizer.executable():
        pytest.skip("needs compute-sanitizer")
    done = tvm_fuzz(card, *command.split(), "--device", "gpu")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_run_warns_once_where_cupy_is_failing(pretend, tvm_fuzz):
    options = "--seed 1 --cases 8 --op exp --dtype float32 --family zero-extent --no-reduce --full"
    done = tvm_fuzz(pretend | {"PRETEND_BROKEN_CUPY": "1"}, "run", "--jobs", 1, *options.split())
    summary = done.lines[-1]
    assert summary["cupy"] == {"judged": 0, "failed": summary["judged_by"]["numpy"]}
    assert done.stderr.count("warning: cupy failed") == 1
