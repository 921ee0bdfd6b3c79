"""TVM's paged KV cache, as a server drives it, against lists of tokens."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from generators.programs.recipes.recipe import Inputs, Made, Recipe

_SOURCE = """\
import functools

from tvm.relax.frontend.nn.llm import _decode_kernels, _page_kernels, _prefill_kernels
from tvm.relax.frontend.nn.llm.position_embedding import llama_rope_with_position_map
from tvm_ffi import Shape

QUERIES, HEADS, WIDTH, PAGE, DTYPE = {queries}, {heads}, {width}, {page}, "float32"
STEPS = [
{steps}]


def kernel(make, *arguments, **options):
    \"\"\"It is compiled when the cache first calls it.\"\"\"

    @functools.cache
    def built():
        with target:
            mod = tvm.IRModule({{"main": make(*arguments, **options)}})
            mod = dl.ApplyDefaultSchedule(dl.gpu.Fallback())(mod)
        return tvm.tirx.build(mod["main"], target=target).main

    return lambda *given: built()(*given)


def attention(make, *arguments, **options):
    return ["tirx", kernel(make, HEADS, QUERIES, WIDTH, *arguments, {{}}, target, **options)]


def call(name, *arguments):
    return tvm.get_global_func(f"vm.builtin.{{name}}")(*arguments)


def run(arrays, results):
    device, outputs = tvm.cuda(), []
    paged = [
        attention(make, DTYPE, slides, page_size=PAGE)
        for slides in (False, True)
        for make in (_prefill_kernels._attention_prefill, _decode_kernels._attention_decode)
    ]
    cache = call(
        "paged_attention_kv_cache_create",
        *(Shape([8, 1024, 128, PAGE, {slides}]), Shape([0, 1]), QUERIES, HEADS, WIDTH, WIDTH),
        *(Shape([0]), False, 0, 1.0, 1e4, None, tvm.runtime.empty((), DTYPE, device)),
        kernel(_page_kernels._kv_cache_transpose_append, HEADS, WIDTH, DTYPE, PAGE),
        None,
        attention(_prefill_kernels._attention_prefill_ragged, WIDTH, DTYPE),
        *(*paged, [], [], []),
        [kernel(_decode_kernels._merge_state_inplace, QUERIES, WIDTH, DTYPE, target)],
        kernel(llama_rope_with_position_map, 1e4, 1.0, WIDTH, QUERIES, HEADS, DTYPE, {{}}),
        kernel(_page_kernels._copy_single_page, HEADS, PAGE, WIDTH, DTYPE, target),
        kernel(_page_kernels._kv_cache_debug_get_kv, 1, HEADS, WIDTH, DTYPE),
        kernel(_page_kernels._compact_kv_copy, HEADS, WIDTH, DTYPE, target, PAGE),
    )
    [tokens] = arrays
    for name, *arguments in STEPS:
        if name == "forward":
            call("kv_state_begin_forward", cache, *map(Shape, arguments))
            new, tokens = np.split(tokens, [sum(arguments[1])])
            result = tvm.runtime.empty((len(new), QUERIES, WIDTH), DTYPE, device)
            given = tvm.runtime.tensor(new, device), result
            call("attention_kv_cache_attention_with_fused_qkv", cache, 0, WIDTH**-0.5, *given)
            call("kv_state_end_forward", cache)
            outputs.append(result.numpy())
        else:
            call(name, cache, *arguments)
    return outputs
"""
_ADD, _FORK, _POP = "kv_state_add_sequence", "kv_state_fork_sequence", "kv_state_popn"
_REMOVE, _SLIDE = "kv_state_remove_sequence", "attention_kv_cache_enable_sliding_window_for_seq"
_MOST_SEQUENCES, _WIDTH = 4, 64
Step = tuple[Any, ...]


class _Model:
    """Each sequence is the numbers of the tokens that it holds."""

    def __init__(self) -> None:
        self.sequences: dict[int, list[int]] = {}
        self.windows: dict[int, tuple[int, int]] = {}
        self.count = 0

    def do(self, name: str, *arguments: Any) -> list[list[int]]:
        """For each new token, those that it attends to, with itself last."""
        first, *rest = arguments
        if name == "forward":
            return [seen for pair in zip(first, *rest, strict=True) for seen in self._append(*pair)]
        if name == _SLIDE:
            self.windows[first] = rest[0], rest[1]
        elif name == _FORK:
            self.sequences[rest[0]] = self.sequences[first][: rest[1]]
        elif name == _POP:
            del self.sequences[first][-rest[0] :]
        elif name == _REMOVE:
            del self.sequences[first]
        else:
            self.sequences[first] = []
        return []

    def _append(self, name: int, length: int) -> list[list[int]]:
        held, seen = self.sequences[name], []
        for token in range(self.count, self.count + length):
            held.append(token)
            seen.append([*held])
        self.count += length
        # A window keeps its first tokens, which are its sink, and slides once attention is done.
        window, sink = self.windows.get(name, (len(held), 0))
        del held[sink : sink + max(len(held) - window, 0)]
        return seen


def _turn(random: np.random.RandomState, model: _Model, new: int, kinds: str) -> Iterator[Step]:
    """At most one change to the set of sequences, and then tokens for some of them."""
    names = [*model.sequences]
    plain = [name for name in names if model.sequences[name] and name not in model.windows]
    kind, has_room = random.choice(["add", *kinds.split()]), len(names) < _MOST_SEQUENCES
    chosen = int(random.choice(plain or [0]))
    place = random.randint(len(model.sequences.get(chosen) or [0])) + 1
    if not names or (kind in ("add", "slide") and has_room):
        yield _ADD, new
        if "slide" in kinds and random.rand() < 0.7:
            yield _SLIDE, new, random.randint(20, 30), random.randint(0, 8)
    elif kind == "fork" and plain and has_room:
        yield _FORK, chosen, new, place
    elif kind == "pop" and plain:
        yield _POP, chosen, place
    elif kind == "remove" and names[1:]:
        yield _REMOVE, int(random.choice(names))
    batch = random.permutation([*model.sequences])[: random.randint(1, 4)].tolist()
    yield "forward", batch, random.randint(1, random.choice([2, 6, 13]), len(batch)).tolist()


def _served(d: Inputs, turns: int, kinds: str, heads: int, group: int) -> Made:
    model, steps, seen = _Model(), list[Step](), list[list[list[int]]]()
    for turn in range(turns):
        for step in _turn(d.random, model, turn, kinds):
            steps.append(step)
            seen += filter(None, [model.do(*step)])
    d.tensor((model.count, heads * (group + 2), _WIDTH), "float32", (-1, 1))

    def meaning(tokens: np.ndarray) -> list[np.ndarray]:
        queries, *others = np.split(tokens.astype(float), [heads * group, heads * (group + 1)], 1)
        keys, values = (each.repeat(group, 1) for each in others)

        def attended(held: list[int]) -> np.ndarray:
            weights = np.exp((keys[held] * queries[held[-1]]).sum(-1, keepdims=True) * _WIDTH**-0.5)
            return np.asarray((weights * values[held]).sum(0) / weights.sum(0), "float32")

        return [np.stack([*map(attended, forward)]) for forward in seen]

    source = _SOURCE.format(
        queries=heads * group,
        heads=heads,
        width=_WIDTH,
        page=16,
        slides=int("slide" in kinds),
        steps="".join(f"    {step},\n" for step in steps),
    )
    return Made(source, meaning, "analysis")


RECIPES = {
    "paged cache": Recipe(
        "PagedKVCache",
        {
            "turns": (2, 4, 8, 12, 16),
            "kinds": ("", "fork", "pop", "slide", "fork pop remove", "fork pop remove slide"),
            "heads": (1, 2),
            "group": (1, 2),
        },
        _served,
    )
}
