"""The `primitives` family: any schedule primitive, on a short pipeline that one thread runs.

The `schedule` family works out which steps are legal. Here TVM does: what it accepts must keep
the meaning.
"""

import re
from collections.abc import Callable
from typing import TypeVar

from generators.case import Case
from generators.families.graph_case import family
from generators.handling import Handling
from generators.inputs import Fill, Input
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.module.drawn import DrawnKernel

T = TypeVar("T")

_EXTENTS = (1, 3, 4, 5, 6, 8, 9)
_KERNEL = """\
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main({parameters}):
        for thread in T.thread_binding(1, thread="threadIdx.x"):
            with T.sblock("all"):
{body}
"""
Shape = tuple[int, int]
# From the shape of its source `x`: that of its result, the extent that it sums over, and its value.
_STAGES: dict[str, Callable[[int, int], tuple[Shape, int, str]]] = {
    "scale": lambda h, w: ((h, w), 0, "{x}[vi, vj] * T.float32(2)"),
    "bias": lambda h, w: ((h, w), 0, "{x}[vi, vj] + W[vi, vj]"),
    "relu": lambda h, w: ((h, w), 0, "T.max({x}[vi, vj] + W[vi, vj], T.float32(0))"),
    "transpose": lambda h, w: ((w, h), 0, "{x}[vj, vi]"),
    "flip": lambda h, w: ((h, w), 0, f"{{x}}[{h - 1} - vi, vj]"),
    "halve": lambda h, w: (((h + 1) // 2, w), 0, "{x}[vi * 2, vj] + W[vi * 2, 0]"),
    "repeat": lambda h, w: ((h, w), 0, "{x}[vi // 2, vj % 3 * (vj // 3 % 2)]"),
    "pad": lambda h, w: (
        (h + 2, w),
        0,
        f"T.if_then_else(1 <= vi and vi < {h + 1}, {{x}}[vi - 1, vj], T.float32(0))",
    ),
    "window": lambda h, w: ((h - min(h, 3) + 1, w), min(h, 3), "{x}[vi + vk, vj]"),
    "product": lambda h, w: ((h, w), w, "{x}[vi, vk] * W[vk, vj]"),
    "pool": lambda h, w: ((h, max(w // 2, 1)), min(w, 2), "{x}[vi, vj * 2 + vk]"),
    "shift": lambda h, w: (
        (h, max(w - 1, 1)),
        0,
        f"{{x}}[vi, vj + {min(w - 1, 1)}] - {{x}}[vi, vj]",
    ),
    "diagonal": lambda h, w: ((min(h, w), w), 0, "{x}[vi, vi] + W[vi, vj]"),
    "reshape": lambda h, w: ((w, h), 0, f"{{x}}[(vi * {h} + vj) // {w}, (vi * {h} + vj) % {w}]"),
    "gather": lambda h, w: ((h, w), 0, f'{{x}}[T.Cast("int32", W[vi, vj]) % {h}, vj]'),
    "triangle": lambda h, w: ((h, w), w, "T.Select(vk <= vj, {x}[vi, vk], T.float32(0))"),
    "product again": lambda h, w: ((h, h), w, "{x}[vi, vk] * W[vj, vk]"),
}
# The first value of a reduction, and its step.
_REDUCTIONS = (
    *[("T.float32(0)", "{} + {}")] * 4,
    ("W[vi, vj]", "{} + {}"),
    ('T.min_value("float32")', "T.max({}, {})"),
)
_WEIGHTS = 16
_EXTENT_LIST = r"\(\d+(, \d+)+\)"
# Known bugs stop many uses of these, most of all after other steps.
_FRAGILE = {"sch.merge": "7e7e69"}


class _Site:
    """Where a step applies: a stage, the one before it, and some of their loops."""

    def __init__(self, choices: Choices, stages: int) -> None:
        self.choices, n = choices, choices.below(stages)
        self.name, self.next_name = f"s{n}", f"s{min(n + choices.pick((1, 1, 2)), stages - 1)}"
        self.block, self.next = f'block("{self.name}")', f'block("{self.next_name}")'

    def pick(self, *options: T) -> T:
        return self.choices.pick(options)

    def loop(self, n: int | None = None, *, of_next: bool = False) -> str:
        position = self.choices.below(4) if n is None else n
        return f'loop("{self.next_name if of_next else self.name}", {position})'

    def factor(self) -> int:
        return self.choices.between(2, 4)

    def layout(self) -> str:
        n = self.factor()
        forms = ("j, i", f"i // {n}, j, i % {n}", f"i, j // {n}, j % {n}", f"i * {_WEIGHTS} + j,")
        return f"lambda i, j: ({self.choices.pick(forms)})"


_STEPS: tuple[Callable[[_Site], str], ...] = (
    *[lambda s: f"sch.split({s.loop()}, {s.pick([None, s.factor()], [s.factor(), None])})"] * 3,
    *[lambda s: f"sch.compute_at({s.block}, {s.loop(of_next=True)}, {s.pick(True, False)})"] * 2,
    *[lambda s: f"sch.reverse_compute_at({s.next}, {s.loop()}, {s.pick(True, False)})"] * 2,
    lambda s: f"sch.split({s.loop(0)}, sch.sample_perfect_tile({s.loop(0)}, 2))",
    lambda s: f"sch.split({s.loop(0)}, sch.sample_partitioned_tile({s.loop(0)}, 3, 1))",
    lambda s: f"sch.compute_at({s.block}, sch.sample_compute_location({s.block}))",
    lambda s: f"sch.fuse({s.loop(n := s.choices.below(2))}, {s.loop(n + 1)})",
    lambda s: f"sch.reorder({s.loop()}, {s.loop()})",
    lambda s: f'sch.merge(loop("s0", 0), loop("s{s.pick(1, 1, 2)}", 0))',
    lambda s: f"sch.loop_partition({s.loop()}, [{s.choices.between(1, 3)}, None])",
    lambda s: f"sch.add_unit_loop({s.pick(s.block, s.loop())})",
    lambda s: f"sch.{s.pick('unroll', 'parallel')}({s.loop(s.choices.pick((0, -1)))})",
    # CUDA has no vectors of other widths.
    lambda s: f"sch.vectorize(sch.split({s.loop(-1)}, [None, {s.pick(2, 4)}])[1])",
    lambda s: f"sch.reorder_block_iter_var({s.block}, {s.pick([1, 0], [2, 0, 1])})",
    lambda s: f"sch.compute_inline({s.block})",
    lambda s: f"sch.reverse_compute_inline({s.next})",
    lambda s: f"sch.fuse_reduction_epilogue({s.block}, {s.next})",
    lambda s: f"sch.decompose_reduction({s.block}, {s.loop()})",
    lambda s: f"sch.rfactor({s.loop(-1)}, {s.pick(0, 1, 2)})",
    # The copy has its source's scope, and a kernel cannot allocate global memory.
    lambda s: s.pick(
        *(f"sch.set_scope(sch.reindex({s.block}, ('read', {n})), 0, 'local')" for n in (0, 1)),
        f"sch.reindex({s.block}, ('write', 0))",
    ),
    lambda s: f"sch.cache_read({s.block}, {s.pick(0, 1)}, 'local')",
    lambda s: f"sch.compute_at(sch.cache_read({s.block}, 0, 'local'), {s.loop()})",
    lambda s: f"sch.reverse_compute_at(sch.cache_write({s.block}, 0, 'local'), {s.loop()})",
    lambda s: (
        f"sch.reindex_cache_{s.pick('read', 'write')}({s.block}, 0, 'local', "
        f"{s.pick(s.layout(), 'lambda i, j, k: (j, i)', 'lambda i, j, k: (k, i)')})"
    ),
    lambda s: 'sch.cache_inplace(block("update"), 0, "local")',
    lambda s: f'sch.cache_index({s.block}, "local", {s.pick(0, 1, 2)})',
    lambda s: f"sch.{s.pick('read_at', 'write_at')}({s.loop()}, {s.block}, 0, 'shared')",
    lambda s: f"sch.storage_align({s.block}, 0, 0, {s.pick(4, 8)}, {s.pick(0, 1, 3)})",
    lambda s: f"sch.set_scope({s.block}, 0, 'shared')",
    # Every value is a small whole number, which the wider type holds too.
    lambda s: f'sch.unsafe_set_dtype({s.block}, 0, "float64")',
    lambda s: f"sch.blockize({s.loop()})",
    lambda s: f'sch.annotate({s.loop()}, "pragma_auto_unroll_max_step", 16)',
    lambda s: f'(sch.annotate({s.block}, "note", 1), sch.unannotate({s.block}, "note"))',
    *[lambda s: f"sch.transform_layout({s.block}, ('write', 0), {s.layout()}, {s.pick(None, 0.0)})"]
    * 2,
    lambda s: (
        f"sch.transform_block_layout({s.block}, {s.pick(s.layout(), 'lambda i, j, k: (j, i, k)')})"
    ),
    *[lambda s: f"sch.decompose_padding({s.block}, {s.loop()})"] * 2,
    lambda s: f"sch.pad_einsum({s.block}, {[s.choices.pick((1, 2, 4)) for _ in range(3)]})",
    *[
        lambda s: (
            f"(sch.compute_at({s.block}, sch.split({s.loop(0, of_next=True)}, "
            f"[None, {s.factor()}])[0]), sch.rolling_buffer({s.block}, 0))"
        )
    ]
    * 2,
    # Nothing writes the weights, so no order depends on who reads them.
    lambda s: (
        f"sch.unsafe_hide_buffer_access({s.block}, 'read', "
        f"[n for n, each in enumerate(sch.get({s.block}).reads) if accessed(each).name == 'W'])"
    ),
    lambda s: (
        f"sch.annotate_buffer_access({s.block}, 0, 'read', "
        f"lambda *axes: [(0, n) for n in accessed(sch.get({s.block}).reads[0]).shape])"
    ),
)


def step_like(choices: Choices, step: str, kernel: str) -> str:
    """The same primitives with other arguments, or nothing if no row has them."""
    primitives = re.compile(r"sch\.(?!get)(\w+)").findall
    stages = max(kernel.count('sblock("s') + kernel.count("sblock('s"), 1)
    drawn = [row(_Site(choices, stages)) for row in choices.shuffled(_STEPS * 4)]
    wanted = primitives(step)
    same = (each for each in drawn if primitives(each) == wanted)
    wider = (each for each in drawn if wanted and wanted[0] in primitives(each))
    return next(same, "") or next(wider, "")


def _stage(
    name: str, result: str, shape: Shape, summed: int, value: str, how: tuple[str, str]
) -> list[str]:
    loops, kinds = ("i, j, k", "SSR") if summed else ("i, j", "SS")
    target, (first, step) = f"{result}[vi, vj]", how
    start = ["with T.init():", f"    {target} = {first}"]
    body = (
        [*start, f"{target} = {step.format(target, value)}"] if summed else [f"{target} = {value}"]
    )
    axes = f'v{loops.replace(" ", " v")} = T.axis.remap("{kinds}", [{loops}])'
    return [
        f"for {loops} in T.grid{(*shape, summed)[: len(kinds)]}:",
        f'    with T.sblock("{name}"):',
        *(f"        {line}" for line in (axes, *body)),
    ]


@family
def primitive_cases(choices: Choices, plan: Plan) -> Case:
    first = shape = choices.pick(_EXTENTS), choices.pick(_EXTENTS[1:])
    count, source = choices.between(2, 3), "X"
    buffers: list[str] = []
    lines: list[str] = []
    earlier = {source: first}
    for n in range(count):
        shape, summed, value = choices.pick(list(_STAGES.values()))(*shape)
        # A second reader of an earlier buffer.
        if n and choices.chance(0.25):
            other, (h, w) = choices.pick(list(earlier.items())[:-1])
            place = f"vi{f' % {h}' * (shape[0] > h)}, vj{f' % {w}' * (shape[1] > w)}"
            value = f"({value} + {other}[{place}])"
        result = "Y" if n == count - 1 else f"t{n}"
        buffers += [f'{result} = T.sblock_alloc_buffer({shape}, scope="local")'] * (result != "Y")
        how = choices.pick(_REDUCTIONS)
        lines += _stage(f"s{n}", result, shape, summed, value.format(x=source), how)
        source, earlier[result] = result, shape
    if choices.chance(0.15):
        lines += _stage("update", "Y", shape, 0, "Y[vi, vj] + W[vi, vj]", _REDUCTIONS[0])
    shapes = {"X": first, "W": (_WEIGHTS, _WEIGHTS), "Y": shape}
    text = _KERNEL.format(
        parameters=", ".join(f"{name}: T.Buffer({each})" for name, each in shapes.items()),
        body="\n".join(" " * 16 + line for line in buffers + lines),
    )
    if choices.chance(0.3):  # As the kernels of Relax have them.
        text = re.sub(_EXTENT_LIST, lambda found: re.sub(r"\d+", r"T.int64(\g<0>)", found[0]), text)
    steps = [choices.pick(_STEPS)(_Site(choices, count)) for _ in range(choices.between(4, 12))]
    steps = [
        step
        for n, step in enumerate(steps)
        if not n or all(choices.despite(e) for name, e in _FRAGILE.items() if step.startswith(name))
    ]
    program = DrawnKernel(text=text, schedule=tuple(steps), how=Handling(layout=["tensor"] * 3))
    inputs = tuple(
        Input(name=name, shape=each, dtype="float32", data=Fill(mode="whole", seed=choices.seed()))
        for name, each in shapes.items()
    )
    return Case(program=program, inputs=inputs)
