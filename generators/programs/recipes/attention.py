"""The attention kernels of `relax.frontend.nn.llm`."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from pydantic import JsonValue

from generators.programs.recipes.recipe import (
    Inputs,
    Made,
    Options,
    Recipe,
    library_kernel,
    updating,
)

ORIGIN = "LLM kernels"
PAGE, THETA = 16, 10000.0
HEADS = {
    "kv_heads": (1, 2),
    "group": (1, 2, 4, 3, 7, 8),
    "head_dim": (64, 128, 80, 96),
    "dtype": ("float16", "float32"),
}
# For each sequence, how many queries and keys it has.
_LENGTHS: Sequence[JsonValue] = (
    [[1, 1]],
    [[2, 17]],
    [[5, 16], [1, 3]],
    [[17, 33]],
    [[3, 3], [9, 40]],
)


def rotated(x: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Of [tokens, heads, features]: each feature turns with the one half a head away."""
    half = x.shape[-1] // 2
    angles = positions[:, None, None] / THETA ** (np.arange(2 * half) % half / half)
    partners = np.concatenate([-x[..., half:], x[..., :half]], -1)
    return np.asarray(x * np.cos(angles) + partners * np.sin(angles))


def _attend(
    q: np.ndarray, k: np.ndarray, v: np.ndarray, causal: int
) -> tuple[np.ndarray, np.ndarray]:
    """One sequence's outputs, and the base-2 logarithm of each softmax's sum."""
    k, v = (np.repeat(each, q.shape[1] // k.shape[1], 1) for each in (k, v))
    scores = np.exp(np.einsum("qhd,khd->qhk", q, k) / math.sqrt(q.shape[-1]))
    if causal:
        scores *= np.tri(len(q), len(k), len(k) - len(q))[:, None, :]
    total = scores.sum(-1)
    return np.einsum("qhk,khd->qhd", scores, v) / total[..., None], np.log2(total)


def _batched(
    q: np.ndarray,
    caches: Sequence[tuple[np.ndarray, np.ndarray]],
    queries: Sequence[int],
    causal: int,
    rotary: int,
) -> list[np.ndarray]:
    results = []
    for part, (k, v) in zip(np.split(q, np.cumsum(queries)[:-1]), caches, strict=True):
        places = np.arange(len(k))
        turned = (rotated(part, places[-len(part) :]), rotated(k, places)) if rotary else (part, k)
        results.append(_attend(*turned, v, causal))
    return [np.concatenate(each) for each in zip(*results, strict=True)]


def _starts(counts: Sequence[int]) -> np.ndarray:
    return np.cumsum([0, *counts])


def _ending(d: Inputs, shape: Sequence[int], dtype: str, *flags: int) -> None:
    d.output(shape, dtype)
    d.output(shape[:2], "float32")
    for flag in flags:
        d.scalar(flag)
    for number in (1, THETA, shape[2] ** -0.5):
        d.scalar(number, "float32")


def _paged(
    d: Inputs,
    kv_heads: int,
    group: int,
    head_dim: int,
    dtype: str,
    lengths: list[list[int]],
    rotary: int,
    causal: int | None = None,
) -> Made:
    """Without `causal` it decodes, which is one query for each sequence."""
    is_prefill, keys = causal is not None, [n for _, n in lengths]
    queries = [n if is_prefill else 1 for n, _ in lengths]
    counts = [-(-n // PAGE) for n in keys]
    order, shape = (
        d.random.permutation(sum(counts) + 1)[:-1],
        (sum(queries), kv_heads * group, head_dim),
    )
    d.tensor(shape, dtype, (-1, 1))
    if is_prefill:
        d.given(_starts(queries))
    d.tensor((len(order) + 1, 2, kv_heads, PAGE, head_dim), dtype)
    d.given(_starts(counts))
    d.given(order)
    d.given([(n - 1) % PAGE + 1 for n in keys])
    d.given([0] * len(keys))
    d.given([p for q, n in zip(queries, keys, strict=True) for p in range(n - q, n)])
    output = len(d.made)
    _ending(d, shape, dtype, *[causal or 0] * is_prefill, rotary)

    def compute(*arrays: np.ndarray) -> dict[int, np.ndarray]:
        tables = np.split(arrays[3 + is_prefill], np.cumsum(counts)[:-1])
        pages = [arrays[1 + is_prefill][each].transpose(1, 0, 3, 2, 4) for each in tables]
        flat = [each.reshape(2, -1, kv_heads, head_dim) for each in pages]
        caches = [(k[:n], v[:n]) for (k, v), n in zip(flat, keys, strict=True)]
        return dict(enumerate(_batched(arrays[0], caches, queries, causal or 0, rotary), output))

    kind = "prefill" if is_prefill else "decode"
    call = (
        f"_attention_{kind}({kv_heads}, {kv_heads * group}, {head_dim}, {dtype!r}, False, {{}}, "
        f"target)"
    )
    return Made(library_kernel(f"_{kind}_kernels", call), updating(compute, d))


def _ragged(
    d: Inputs,
    kv_heads: int,
    group: int,
    head_dim: int,
    dtype: str,
    lengths: list[list[int]],
    rotary: int,
    causal: int,
) -> Made:
    queries, keys = zip(*lengths, strict=True)
    shape = sum(queries), kv_heads * group, head_dim
    d.tensor(shape, dtype, (-1, 1))
    d.given(_starts(queries))
    for _ in "kv":
        d.tensor((sum(keys), kv_heads, head_dim), dtype)
    d.given(_starts(keys))
    d.given([p for q, n in lengths for p in range(n - q, n)])
    d.given([0] * len(keys))
    _ending(d, shape, dtype, causal, rotary)

    def compute(
        q: np.ndarray, _: np.ndarray, k: np.ndarray, v: np.ndarray, *rest: np.ndarray
    ) -> dict[int, np.ndarray]:
        caches = list(zip(*(np.split(each, np.cumsum(keys)[:-1]) for each in (k, v)), strict=True))
        return dict(enumerate(_batched(q, caches, queries, causal, rotary), 7))

    call = (
        f"_attention_prefill_ragged({kv_heads}, {shape[1]}, {head_dim}, {head_dim}, {dtype!r}, "
        f"{{}}, target)"
    )
    return Made(library_kernel("_prefill_kernels", call), updating(compute, d))


def _sequence(
    d: Inputs,
    kv_heads: int,
    group: int,
    head_dim: int,
    dtype: str,
    lengths: list[list[int]],
    causal: int,
) -> Made:
    (queries, keys), batch, heads = lengths[0], len(lengths), kv_heads * group
    d.tensor((batch, queries, heads, head_dim), dtype, (-1, 1))
    for _ in "kv":
        d.tensor((batch, keys, kv_heads, head_dim), dtype)
    d.output((batch, queries, heads, head_dim), dtype)
    d.output((batch, queries, heads), dtype)

    def compute(*arrays: np.ndarray) -> dict[int, np.ndarray]:
        results = map(partial(_attend, causal=causal), *arrays[:3])
        return dict(enumerate(map(np.stack, zip(*results, strict=True)), 3))

    call = (
        f"_attention_sequence_prefill({kv_heads}, {heads}, {head_dim}, {dtype!r}, target, "
        f"{causal}, {head_dim**-0.5})"
    )
    return Made(library_kernel("_prefill_kernels", call), updating(compute, d))


def _merge(d: Inputs, heads: int, head_dim: int, dtype: str, tokens: int) -> Made:
    for _ in range(2):
        d.tensor((tokens, heads, head_dim), dtype)
        d.tensor((tokens, heads), "float32")

    def compute(
        v: np.ndarray, s: np.ndarray, other: np.ndarray, its: np.ndarray
    ) -> dict[int, np.ndarray]:
        total = np.logaddexp2(s, its)
        return {
            0: v * np.exp2(s - total)[..., None] + other * np.exp2(its - total)[..., None],
            1: total,
        }

    call = f"_merge_state_inplace({heads}, {head_dim}, {dtype!r}, target)"
    return Made(library_kernel("_decode_kernels", call), updating(compute, d))


_BATCH: Options = {**HEADS, "lengths": _LENGTHS}
RECIPES = {
    "paged decode": Recipe(ORIGIN, {**_BATCH, "rotary": (0, 1)}, _paged),
    "paged prefill": Recipe(ORIGIN, {**_BATCH, "rotary": (0, 1), "causal": (0, 1)}, _paged),
    "ragged prefill": Recipe(ORIGIN, {**_BATCH, "rotary": (0, 1), "causal": (0, 1)}, _ragged),
    "sequence prefill": Recipe(ORIGIN, {**_BATCH, "causal": (0, 1)}, _sequence),
    "merge states": Recipe(
        ORIGIN,
        {
            "heads": (1, 8, 14, 28, 40, 71),
            "head_dim": (64, 128, 80, 256),
            "dtype": HEADS["dtype"],
            "tokens": (1, 3),
        },
        _merge,
    ),
}
