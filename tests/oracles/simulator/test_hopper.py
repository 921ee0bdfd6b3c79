"""Bulk copies, tensor maps, `wgmma` and clusters: a right kernel, and each way to get it wrong."""

import numpy as np
import pytest

from oracles.simulator.faults import Fault
from oracles.simulator.tensor_maps import TensorMap

HEAD = r"""
#define DO(...) asm volatile(__VA_ARGS__ : "memory")
#define AT(pointer) unsigned(__cvta_generic_to_shared(pointer))
__device__ void wait(unsigned bar, int phase) {
  for (unsigned done = 0; !done;)
    DO("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
       : "=r"(done) : "r"(bar), "r"(phase));
}
"""
COPY = r"""
KERNEL(int* y, int* x) {
  __shared__ alignas(128) int s[64];
  __shared__ alignas(8) long long full;
  int t = threadIdx.x;
  if (t == 0) DO("mbarrier.init.shared.b64 [%0], 1;" :: "r"(AT(&full)));
  __syncthreads();
  if (t == 0) {
    DO("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;" :: "r"(AT(&full)));
    DO("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 0x100, [%2];"
       :: "r"(AT(s)), "l"(x), "r"(AT(&full)));
  }
  wait(AT(&full), 0);
  s[t] *= 2;
  DO("fence.proxy.async;" ::);
  __syncthreads();
  if (t == 0) {
    DO("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 0x100;" :: "l"(y), "r"(AT(s)));
    DO("cp.async.bulk.commit_group;" ::);
    DO("cp.async.bulk.wait_group.read 0;" ::);
    ((volatile int*)s)[0] = 0;
  }
}
"""
PRODUCT = r"""
KERNEL(float* y, float* x) {
  __shared__ alignas(1024) float a[512], b[64];
  int t = threadIdx.x;
  for (int n = t; n < 576; n += 128) {
    int row = n / 8, k = n % 8, place = row % 64 / 8 * 64 + k / 4 * 32 + row % 8 * 4 + k % 4;
    (row < 64 ? a : b)[place] = x[n];
  }
  DO("fence.proxy.async;" ::);
  __syncthreads();
  long long layout = 8ll << 16 | 16ll << 32;
  float d[4] = {1, 1, 1, 1};
  DO("wgmma.fence.sync.aligned;" ::);
  DO("wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%0, %1, %2, %3}, %4, %5, 1, -1, 1;"
     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
     : "l"(layout | (AT(a) & 0x3FFFF) >> 4), "l"(layout | (AT(b) & 0x3FFFF) >> 4));
  DO("wgmma.commit_group.sync.aligned;" ::);
  /* meanwhile */
  DO("wgmma.wait_group.sync.aligned 0;" ::);
  for (int n = 0; n < 4; ++n)
    y[(t / 32 * 16 + t % 32 / 4 + n / 2 * 8) * 8 + t % 4 * 2 + n % 2] = d[n];
}
"""
CLUSTER = r"""
#define MEET DO("barrier.cluster.arrive; barrier.cluster.wait;" ::)
extern "C" __global__ void __cluster_dims__(2, 1, 1) k(int* y, int* x) {
  __shared__ int s[64];
  int t = threadIdx.x, place = blockIdx.x * 64 + t, rank, other;
  DO("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank) :);
  s[t] = x[place];
  MEET;
  DO("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(other) : "r"(AT(s + t)), "r"(rank ^ 1));
  DO("ld.shared::cluster.u32 %0, [%1];" : "=r"(y[place]) : "r"(other));
  MEET /* again */;
}
"""
WORDS = np.arange(256, dtype="int32")
FLOATS = np.random.RandomState(0).randint(-4, 5, (72, 8)).astype("float32")


@pytest.fixture
def launch(run):
    shapes = {
        COPY: (WORDS[:64], WORDS[:64], (1,), (64,)),
        PRODUCT: (FLOATS[:64], FLOATS, (1,), (128,)),
        CLUSTER: (WORDS, WORDS, (4,), (64,)),
    }

    def launch(source, old="", new=""):
        y, x, grid, block = shapes[source]
        assert old in source
        text = HEAD + source.replace(old, new, 1)
        return run(text, y, x, grid=grid, block=block, arch="sm_90a", blank=True)

    return launch


def test_a_tile_comes_and_goes_in_bulk(launch):
    assert (launch(COPY) == 2 * WORDS[:64]).all()


def test_one_thread_may_wait_and_then_tell_the_others(launch):
    told = "if (t == 0) wait(AT(&full), 0); __syncthreads();"
    assert (launch(COPY, "wait(AT(&full), 0);", told) == 2 * WORDS[:64]).all()


def test_wgmma_multiplies_what_its_descriptors_describe(launch):
    assert (launch(PRODUCT) == 1 - FLOATS[:64] @ FLOATS[64:].T).all()


def test_a_block_reads_the_shared_memory_of_its_own_cluster(launch):
    assert (launch(CLUSTER) == WORDS.reshape(2, 2, 64)[:, ::-1].ravel()).all()


EARLY = "shared read before an asynchronous copy ends"
HELD = "shared write before an asynchronous read ends"
MISTAKES = [
    (COPY, "wait(AT(&full), 0);", "__syncthreads();", EARLY),
    (COPY, "wait(AT(&full), 0);", "wait(AT(&full), 1);", "a wait that never ends"),
    (COPY, "wait(AT(&full), 0);", "if (t < 32) wait(AT(&full), 0);", EARLY),
    (COPY, "[%0], 256;", "[%0], 512;", "wrong transaction count: 256 bytes fewer"),
    (COPY, "[%0], 256;", "[%0], 128;", "wrong transaction count: 128 bytes more"),
    (COPY, "[%0], 1;", "[%0], 2;", "a wait that never ends"),
    (COPY, 'DO("fence.proxy.async;" ::);', "", "missing proxy fence"),
    (COPY, "wait_group.read 0", "wait_group.read 1", HELD),
    (COPY, '"l"(x)', '"l"(x + 1)', "misaligned bulk copy"),
    (COPY, '"l"(x)', '"l"(x + 4)', "global read out of bounds"),
    (PRODUCT, 'DO("fence.proxy.async;" ::);', "", "missing proxy fence"),
    (PRODUCT, 'DO("wgmma.fence.sync.aligned;" ::);', "", "missing wgmma.fence"),
    (PRODUCT, "wait_group.sync.aligned 0", "wait_group.sync.aligned 1", "accumulator read before"),
    (PRODUCT, "/* meanwhile */", "__syncthreads(); a[t] = 9;", HELD),
    (CLUSTER, "  MEET;", "", "shared read-write race"),
    (CLUSTER, "rank ^ 1", "rank + 1", "a block that the cluster lacks"),
    (CLUSTER, "  MEET;", "MEET; if (rank) return; MEET;", "of a block that has exited"),
]


@pytest.mark.parametrize(("source", "old", "new", "fault"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_named(launch, source, old, new, fault):
    with pytest.raises(Fault, match=fault):
        launch(source, old, new)


MAP = TensorMap(4096, 7, 0, False, extents=(12, 3), strides=(64,), box=(8, 2))


def test_a_box_reaches_past_its_tensor_and_is_dense_in_shared_memory():
    shared, in_global, is_inside = TensorMap.decoded(MAP.encoded()).places([8, 2], 128)
    assert shared.tolist() == [*range(128, 192, 4)]
    assert in_global[is_inside].tolist() == [4096 + 128 + 4 * n for n in range(8, 12)]


@pytest.mark.parametrize(("swizzle", "chunks"), [(1, [0, 0, 0, 0, 1]), (3, [0, 1, 2, 3, 4])])
def test_a_swizzle_moves_the_first_chunk_of_each_row(swizzle, chunks):
    span = 16 << swizzle
    swizzled = MAP._replace(swizzle=swizzle, box=(span // 4, 5))
    assert (swizzled.places([0, 0], 0)[0][:: span // 4] % span // 16).tolist() == chunks


@pytest.mark.parametrize(
    "change",
    [{"address": 8}, {"strides": (40,)}, {"box": (6, 2)}, {"box": (8, 257)}, {"extents": (0, 3)}],
)
def test_the_driver_refuses_a_map_that_breaks_a_rule(change):
    with pytest.raises(Fault, match="invalid tensor map"):
        MAP._replace(**change).encoded()
