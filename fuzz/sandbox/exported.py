"""Reads a user's .pt2 file: its graph, its inputs, and the sizes at which to try it."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fuzz.feeds import FeedFile
from fuzz.sandbox.messages import Exported, ExportOrder
from generators import dtypes
from generators.arithmetic import Undefined
from generators.build import Build
from generators.case import Case
from generators.inputs import MAX_DRY_BYTES, Fill, Input
from generators.programs.pytorch.archive import load
from generators.programs.pytorch.model import ExportedModel
from generators.programs.pytorch.tracing import OutOfScope, Trace, as_array
from generators.programs.sizes import OtherSizes, Sizes
from oracles.outcome import Outcome
from triage.errors import BadInput


def read_exported(order: ExportOrder) -> Exported:
    path = str(Path(order.path).absolute())
    with _as_bad_input(f"load {order.path}"):
        saved = load(path)
    with _as_bad_input(f"decompose {order.path}, as TVM's importer would have it do"):
        program = saved.run_decompositions()
    try:
        trace = Trace(program)
        model = trace.model(order.folder, path)
        arrays, source = _arrays(order, trace, saved)
    except OutOfScope as error:
        return Exported(Outcome(verdict="inconclusive", message=str(error)))
    sizes, names = _Sizes(trace, model, model.fed(arrays), saved), _names(trace)
    # The first name of each is the one that a verdict uses.
    labels = {root: name for name, root in reversed(names.items())}
    labels = {root: labels[root] for root in sizes.names}
    if why := sizes.objection(labels):
        raise BadInput(f"{order.path} cannot be run on its inputs ({source}): {why}.")
    asked = {names[name]: given for name, given in order.dims.items() if name in names}
    reruns = sizes.reruns(asked)
    for root, size in sizes.left_out(asked, reruns):
        raise BadInput(
            f"{order.path} cannot be run with {labels[root]}={size}: it takes "
            f"{sizes.range_of(root)}, where PyTorch accepts the shapes. Give --dim another size."
        )
    case = Case(
        program=model,
        inputs=sizes.inputs,
        build=Build(arch=order.arch or Build().arch, config=order.config),
        reruns=tuple(reruns),
        dry_runs=tuple(sizes.dry_runs()),
        may_sample=True,
        labels=labels,
    )
    return Exported(case, source, [*names])


@contextlib.contextmanager
def _as_bad_input(doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each part of the file has its own kind of error.
        raise BadInput(f"PyTorch cannot {doing}: {_briefly(error)}.") from None


def _briefly(error: Exception) -> str:
    while error.__cause__ and isinstance(error.__cause__, Exception):
        error = error.__cause__
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__


def _names(trace: Trace) -> dict[str, str]:
    """The file does not keep the names of its `Dim`s. So each is INPUT.AXIS, or PyTorch's own."""
    axes = {
        f"{node.name}.{axis}": extent
        for n, node in enumerate(trace.inputs)
        for axis, extent in enumerate(trace.types[f"x{n}"].shape)
        if isinstance(extent, str) and extent in trace.roots.values()
    }
    return axes | {str(symbol): root for symbol, root in trace.roots.items()}


def _examples(saved: Any) -> list[Any]:
    """Flat, in the order of the graph's inputs."""
    if not saved.example_inputs:
        return []
    arguments, options = saved.example_inputs
    options = torch.export._tree_utils.reorder_kwargs(options, saved.call_spec.in_spec)
    return list(torch.utils._pytree.tree_leaves((arguments, options)))


def _arrays(order: ExportOrder, trace: Trace, saved: Any) -> tuple[list[np.ndarray], str]:
    """With where they are from."""
    declared = [(node.name, trace.types[f"x{n}"]) for n, node in enumerate(trace.inputs)]

    def suits(feed: FeedFile) -> bool:
        return all(feed.key(n, name) for n, (name, _) in enumerate(declared))

    if (feed := order.feed) and (not order.is_beside or suits(feed)):
        shapes = ([n if isinstance(n, int) else "?" for n in each.shape] for _, each in declared)
        pairs = enumerate(zip(declared, shapes, strict=True))
        taken = [feed.take(n, name, each.dtype, shape) for n, ((name, each), shape) in pairs]
        return taken, str(feed.path)
    examples = [each for each in _examples(saved) if isinstance(each, torch.Tensor)]
    if len(examples) == len(declared):
        return [*map(as_array, examples)], "its examples"
    sizes = trace.completed(trace.examples())
    made = (
        Input(
            name=name,
            shape=_shape_at(each.shape, sizes),
            dtype=each.dtype,
            data=Fill(mode="real", seed=n, low=-2 * dtypes.is_float(each.dtype), high=1),
        )
        for n, (name, each) in enumerate(declared)
    )
    return [each.array() for each in made], "made"


def _shape_at(shape: Sequence[int | str | None], sizes: Mapping[str, int]) -> tuple[int, ...]:
    return tuple(sizes[n] if isinstance(n, str) else 1 if n is None else n for n in shape)


class _Sizes(OtherSizes):
    """Within the program's ranges and guards, where PyTorch runs it."""

    def __init__(
        self, trace: Trace, model: ExportedModel, inputs: tuple[Input, ...], saved: Any
    ) -> None:
        self._trace, self._model, self._examples = trace, model, _examples(saved)
        self._guards = getattr(saved.module(), "_guards_fn", None) if trace.roots else None
        own = trace.completed(trace.solved([tensor.shape for tensor in inputs]))
        limits = trace.program.range_constraints
        ranges = {
            root: (int(limits[symbol].lower), float(limits[symbol].upper))
            for symbol, root in trace.roots.items()
            if symbol in limits
        }
        elements = sum(math.prod(_shape_at(each.shape, own)) for each in self._computed())
        super().__init__(inputs, own, [*trace.roots.values()], elements, ranges)

    def range_of(self, root: str) -> str:
        least, most = self.ranges[root]
        return f"{least} or more" if math.isinf(most) else f"{least} to {most:.0f}"

    def objection(self, labels: Mapping[str, str]) -> str:
        """To the inputs of the first run."""
        for node, tensor in zip(self._trace.inputs, self.inputs, strict=True):
            if (shape := tensor.shape_at(self.own)) != tensor.shape:
                return f'"{node.name}" has shape {[*tensor.shape]}, and should have {[*shape]}'
        for root, (least, most) in self.ranges.items():
            if not least <= self.own[root] <= most:
                return f"{labels[root]} is {self.own[root]}, and it takes {self.range_of(root)}"
        return self._broken_guard(self.own) or self._refusal(self.own)

    def _computed(self) -> list[Any]:
        weights = {tensor.name for tensor in self._model.weights}
        return [each for name, each in self._model.types.items() if name not in weights]

    def _with_the_rest(self, sizes: Sizes) -> Sizes | None:
        completed = self._trace.completed(sizes)
        return completed if min(completed.values(), default=0) >= 0 else None

    def _takes(self, sizes: Sizes, *, is_asked: bool) -> bool:
        return self._is_possible(sizes) and not self._refusal(sizes)

    def _is_possible(self, sizes: Sizes) -> bool:
        return not self._broken_guard(sizes) and all(
            math.prod(_shape_at(each.shape, sizes))
            * getattr(torch, each.dtype, torch.int64).itemsize
            <= MAX_DRY_BYTES
            for each in self._computed()
        )

    def _broken_guard(self, sizes: Sizes) -> str:
        if self._guards is None:
            return ""
        shapes = (tensor.shape_at(sizes) for tensor in self.inputs)
        arguments = [
            torch.empty(next(shapes), device="meta") if isinstance(each, torch.Tensor) else each
            for each in self._examples
        ]
        try:
            self._guards(*arguments)
        except AssertionError as error:
            return _briefly(error)
        return ""

    def _refusal(self, sizes: Sizes) -> str:
        try:
            self._model.meaning([tensor.resized(sizes) for tensor in self.inputs])
        except Undefined as error:
            return _briefly(error)
        return ""
