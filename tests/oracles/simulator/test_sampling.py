"""Launches that are too long to run whole, and launches that are not run at all."""

import numpy as np
import pytest

from oracles.simulator.dry import DryGpu
from oracles.simulator.faults import Fault, NeedsSkippedBlocks, OutOfSteps
from oracles.simulator.gpu import Function, Gpu, Module
from oracles.simulator.sampling import stretches

BLOCKS, THREADS = 2000, 64
N = BLOCKS * THREADS
X = np.arange(N, dtype="int32") % 7
HEAD = "KERNEL(int* __restrict__ y, const int* __restrict__ x)"
HEAD += "{ int i = blockIdx.x * 64 + threadIdx.x;"
# Long enough to be sampled.
SLOW = "int s = x[i];\n#pragma unroll 1\nfor (int k = 0; k < 200; k++) s = s * 5 % 1009;"
SLOWLY = X * pow(5, 200, 1009) % 1009


@pytest.fixture
def sample(ptx):
    """Runs kernels that each get the output of the one before, with a small budget."""

    def sample(*bodies, may_sample=True, before=None):
        gpu = Gpu()
        gpu.renew(may_sample=may_sample)
        gpu.write(source := gpu.allocate(4 * N), X.tobytes())
        for body in bodies:
            gpu.machine.steps_left, target = 4 * 10**8, gpu.allocate(4 * N)
            if before is not None:
                gpu.write(target, np.full(N, before, "int32").tobytes())
            function = Function(Module(ptx(f"{HEAD} {body} }}", "sm_80")), "k")
            arguments = [np.uint64(each).tobytes() for each in (target, source)]
            gpu.launch(function, (BLOCKS, 1, 1), (THREADS, 1, 1), 0, arguments)
            source = target
        reads = []
        for gpu.filler in (0, 255):
            reads.append(np.frombuffer(gpu.read(source, 4 * N), "int32"))
        return np.ma.MaskedArray(reads[0], reads[0] != reads[1])

    return sample


@pytest.mark.parametrize("total", [2, 3, 10, 1000])
@pytest.mark.parametrize("affordable", [0, 2, 3, 7, 500])
def test_a_sample_has_both_ends_and_accounts_for_each_block_once(total, affordable):
    found = stretches(total, min(affordable, total - 1))
    assert [n for blocks, _ in found for n in blocks] == [*range(total)]
    run = [n for blocks, is_run in found if is_run for n in blocks]
    assert (run[0], run[-1]) == (0, total - 1)
    assert len(run) <= max(affordable, 2)


def test_only_a_launch_that_is_too_long_is_sampled_and_only_where_that_is_allowed(sample):
    assert sample("y[i] = x[i];").count() == N
    y = sample(f"{SLOW} y[i] = s;")
    assert 2 * THREADS <= y.count() < N // 4
    assert (y[0], y[-1]) == (SLOWLY[0], SLOWLY[-1])
    assert (y == SLOWLY).all()
    with pytest.raises(OutOfSteps):
        sample(f"{SLOW} y[i] = s;", may_sample=False)


def test_a_skipped_block_spoils_what_it_would_overwrite_and_nothing_else(sample):
    y = sample(f"{SLOW} if (i % 2) y[i] = s;", before=-1)
    assert y[::2].tolist() == [-1] * (N // 2)
    assert y[1::2].count() < N // 8
    assert (y[1::2] == SLOWLY[1::2]).all()


def test_a_sum_that_skipped_blocks_add_to_is_unknown(sample):
    y = sample(f"{SLOW} atomicAdd(y + threadIdx.x, s);", before=0)
    assert y.mask.nonzero()[0].tolist() == [*range(THREADS)]


def test_a_later_kernel_knows_only_what_follows_from_the_sample(sample):
    first = sample(f"{SLOW} y[i] = s;")
    y = sample(f"{SLOW} y[i] = s;", f"y[i] = x[i] + x[{N - 1} - i];")
    assert (y.mask == first.mask | first.mask[::-1]).all()
    assert (y == SLOWLY + SLOWLY[::-1]).all()


@pytest.mark.parametrize("later", ["y[i] = x[x[i]];", "if (x[i] > 0) y[i] = 1;"])
def test_an_address_or_a_store_that_hangs_on_a_skipped_block_is_no_fault(sample, later):
    with pytest.raises(NeedsSkippedBlocks):
        sample(f"{SLOW} y[i] = s;", later)


@pytest.mark.parametrize(
    ("store", "fault"),
    [
        (f"if (i < {N - 1}) y[i] = s;", "uninitialised data reaches an output"),
        ("if (blockIdx.x != 101) y[i] = s;", "uninitialised data reaches an output"),
        (f"y[i + (blockIdx.x == 101) * {N}] = s;", "global write out of bounds"),
    ],
)
def test_every_block_is_held_to_where_it_writes(sample, store, fault):
    with pytest.raises(Fault, match=fault):
        sample(SLOW + store)


def test_a_dry_device_notes_the_first_launch_beyond_a_limit_and_keeps_no_data(ptx):
    gpu, function = DryGpu(Gpu()), Function(Module(ptx(f"{HEAD} y[i] = x[i]; }}", "sm_80")), "k")
    arguments = [np.uint64(gpu.allocate(2**33)).tobytes()] * 2
    for rows in (65535, 65536, 70000):
        gpu.launch(function, (1, rows, 1), (THREADS, 1, 1), 0, arguments)
    assert str(gpu.fault).startswith("grid too large: (1, 65536, 1)")
    assert not gpu.is_absurd
    gpu.allocate(2**37)
    assert gpu.is_absurd
