"""The kernels of `relax.frontend.nn.llm` that fill and move a paged cache, and RoPE."""

import numpy as np

from generators.handling import Handling
from generators.programs.recipes.attention import HEADS, ORIGIN, PAGE, THETA, rotated
from generators.programs.recipes.recipe import (
    Inputs,
    Made,
    Options,
    Recipe,
    library_kernel,
    updating,
)

_PAGES = 3
_UNSCHEDULED = Handling(passes=("dl.ApplyDefaultSchedule(dl.gpu.Fallback())",))
_CACHE = {
    "heads": (1, 2, 3, 8),
    "head_dim": HEADS["head_dim"],
    "dtype": HEADS["dtype"],
    "tokens": (1, 2, 7, 16),
}
Changed = dict[int, np.ndarray]


def _append(d: Inputs, heads: int, head_dim: int, dtype: str, tokens: int) -> Made:
    d.tensor((_PAGES, 2, heads, PAGE, head_dim), dtype)
    for _ in "kv":
        d.tensor((tokens, heads, head_dim), dtype)
    # A place of -1 says that the token is not kept.
    d.given(np.maximum(d.random.permutation(np.arange(-4, _PAGES * PAGE))[:tokens], -1))

    def compute(pages: np.ndarray, k: np.ndarray, v: np.ndarray, places: np.ndarray) -> Changed:
        kept = places >= 0
        pages[places[kept] // PAGE, :, :, places[kept] % PAGE] = np.stack([k, v], 1)[kept]
        return {0: pages}

    call = f"_kv_cache_transpose_append({heads}, {head_dim}, {dtype!r})"
    return Made(library_kernel("_page_kernels", call), updating(compute, d), handling=_UNSCHEDULED)


def _fetch(d: Inputs, heads: int, head_dim: int, dtype: str, tokens: int) -> Made:
    d.tensor((_PAGES, 2, heads, PAGE, head_dim), dtype)
    d.given(d.random.randint(_PAGES * PAGE, size=tokens))
    for _ in "kv":
        d.output((2, tokens, heads, head_dim), dtype)
    d.scalar(1, "int64")

    def compute(
        pages: np.ndarray, places: np.ndarray, k: np.ndarray, v: np.ndarray, layer: np.ndarray
    ) -> Changed:
        k[layer], v[layer] = pages[places // PAGE, :, :, places % PAGE].swapaxes(0, 1)
        return {2: k, 3: v}

    call = f"_kv_cache_debug_get_kv(2, {heads}, {head_dim}, {dtype!r})"
    return Made(library_kernel("_page_kernels", call), updating(compute, d), handling=_UNSCHEDULED)


def _copy_page(d: Inputs, heads: int, head_dim: int, dtype: str, tokens: int) -> Made:
    d.tensor((_PAGES, 2, heads, PAGE, head_dim), dtype)
    for number in (*d.random.permutation(_PAGES)[:2], tokens):
        d.scalar(number, "int64")

    def compute(
        pages: np.ndarray, source: np.ndarray, target: np.ndarray, _: np.ndarray
    ) -> Changed:
        pages[target, :, :, :tokens] = pages[source, :, :, :tokens]
        return {0: pages}

    call = f"_copy_single_page({heads}, {PAGE}, {head_dim}, {dtype!r}, target)"
    return Made(library_kernel("_page_kernels", call), updating(compute, d))


def _compact(d: Inputs, heads: int, head_dim: int, dtype: str, tokens: int) -> Made:
    d.tensor((_PAGES, 2, heads, PAGE, head_dim), dtype)
    d.given([0, tokens // 2, tokens])
    d.given(d.random.permutation(_PAGES * PAGE)[: 2 * tokens].reshape(2, tokens))
    d.scalar(2)

    def compute(pages: np.ndarray, starts: np.ndarray, moves: np.ndarray, _: np.ndarray) -> Changed:
        (source, target), (old, new) = np.divmod(moves, PAGE)
        pages[target, :, :, new] = pages[source, :, :, old]
        return {0: pages}

    call = f"_compact_kv_copy({heads}, {head_dim}, {dtype!r}, target)"
    return Made(library_kernel("_page_kernels", call), updating(compute, d))


def _rope(
    d: Inputs,
    heads: int,
    head_dim: int,
    dtype: str,
    tokens: int,
    group: int,
    style: str,
    part: int,
    scale: float,
) -> Made:
    counts, turned = (heads * group, heads, heads), head_dim // part
    d.tensor((tokens, sum(counts), head_dim), dtype)
    d.given(d.random.randint(40, size=tokens))
    for count in counts:
        d.output((tokens, count, head_dim), dtype)
    d.scalar(1, "int64")
    # GPT-J pairs each feature with its neighbour.
    order = np.arange(turned).reshape(-1, 2).T.ravel() if style == "gptj" else np.arange(turned)

    def compute(fused: np.ndarray, places: np.ndarray, *rest: np.ndarray) -> Changed:
        q, k, v = np.split(fused, np.cumsum(counts)[:-1], 1)
        for each in (q, k):
            each[..., order] = rotated(each[..., order], places * scale)
        return {2: q, 3: k, 4: v}

    scaling = {"rope_type": style} if style == "gptj" else {}
    call = (
        f"llama_rope_with_position_map({THETA}, {scale}, {head_dim}, {counts[0]}, {heads}, "
        f"{dtype!r}, {scaling}, {turned})"
    )
    return Made(
        library_kernel("position_embedding", call), updating(compute, d), handling=_UNSCHEDULED
    )


_ROPE: Options = {
    "group": (1, 4),
    "style": ("halves", "gptj"),
    "part": (1, 2, 4),
    "scale": (1.0, 0.25),
}
RECIPES = {
    "cache append": Recipe(ORIGIN, {**_CACHE, "tokens": (1, 2, 7, 16)}, _append),
    "cache fetch": Recipe(ORIGIN, _CACHE, _fetch),
    "page copy": Recipe(ORIGIN, _CACHE, _copy_page),
    "cache compaction": Recipe(ORIGIN, _CACHE, _compact),
    "RoPE": Recipe(ORIGIN, {**_CACHE, **_ROPE}, _rope),
}
