"""What a module that came through an importer should compute: what its source model does."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import wrapt

from generators import dtypes
from generators.programs.pytorch.model import ExportedModel
from oracles.interpreter import Output
from oracles.reference import by_onnx
from triage.blame.steps import IMPORTER, TORCH_IMPORTER


class Imported(NamedTuple):
    step: str
    by: str
    # From the model's own inputs. None where it cannot run on them.
    evaluate: Callable[[Sequence[np.ndarray]], Sequence[Output] | None]
    # Those that the importer has made parameters, after the inputs.
    weights: Sequence[np.ndarray]
    # Its nodes, with their large tensors in this folder.
    written_down: Callable[[str], ExportedModel | None] = lambda folder: None


# From an importer's arguments, by name, and its result.
Describe = Callable[[dict[str, Any], Any], Imported]


def _weights(mod: Any) -> list[np.ndarray]:
    attributes = (function.attrs or {} for function in mod.functions.values())
    return [each.numpy() for attrs in attributes for each in attrs.get("params", ())]


def _from_torch(module: Callable[[], Any], mod: Any, nesting: Any = None) -> Imported:
    """`nesting` says which of the flat inputs are keywords, or lie in containers."""
    import torch

    def to_torch(array: np.ndarray) -> Any:
        raw = torch.from_numpy(array.ravel().view(np.uint8).copy())
        return raw.view(getattr(torch, array.dtype.name)).reshape(array.shape)

    def to_numpy(value: Any) -> np.ndarray:
        tensor = torch.as_tensor(value).detach().cpu()
        raw = tensor.contiguous().reshape(-1).view(torch.uint8).numpy()
        dtype = dtypes.numpy_dtype(str(tensor.dtype).removeprefix("torch."))
        return np.asarray(raw.view(dtype).reshape(tensor.shape))

    def evaluate(arrays: Sequence[np.ndarray]) -> list[Output] | None:
        def run(seed: int) -> list[np.ndarray]:
            torch.manual_seed(seed)
            flat = [*map(to_torch, arrays)]
            arguments, options = nesting.unflatten(flat) if nesting is not None else (flat, {})
            # A copy, since a module may change its own buffers.
            results = copy.deepcopy(module())(*arguments, **options)
            leaves = torch.utils._pytree.tree_leaves(results)
            return [to_numpy(each) for each in leaves if each is not None]

        try:
            with torch.no_grad():
                pairs = list(zip(run(0), run(1), strict=True))
        except Exception:  # It refuses its inputs, with whatever error its operator has.
            return None
        # What differs between two runs is random.
        return [Output(a, np.full(a.shape, a.tobytes() != b.tobytes())) for a, b in pairs]

    return Imported(TORCH_IMPORTER, "torch", evaluate, _weights(mod))


# The last exported program that the importer has met, after any decomposition.
_converted: list[Any] = []


def watch_conversions(translator: Any) -> None:
    def remember(real: Any, importer: Any, arguments: Any, options: Any) -> Any:
        _converted[:] = arguments[:1]
        return real(*arguments, **options)

    wrapt.wrap_function_wrapper(
        translator, "ExportedProgramImporter.from_exported_program", remember
    )


def _from_exported(given: dict[str, Any], mod: Any) -> Imported:
    program = _converted.pop() if _converted else given["exported_program"]

    @functools.cache
    def written_down(folder: str) -> ExportedModel | None:
        from generators.programs.pytorch.tracing import OutOfScope, Trace

        try:
            # Its parts would be converted without the script's own rules.
            return None if given.get("custom_convert_map") else Trace(program).model(folder)
        except OutOfScope:
            return None

    original = given["exported_program"]
    imported = _from_torch(original.module, mod, original.call_spec.in_spec)
    return imported._replace(written_down=written_down)


def _from_onnx(given: dict[str, Any], mod: Any) -> Imported:
    model = copy.deepcopy(given["model"])
    weights = {tensor.name for tensor in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in weights]

    def evaluate(arrays: Sequence[np.ndarray]) -> list[Output] | None:
        feed = dict(zip(names, arrays, strict=False))
        said = by_onnx.said_of(model, feed)
        if said is None or by_onnx.is_random(model, feed):
            return None
        return [
            Output(e.nominal.astype(dtypes.numpy_dtype(e.dtype)), e.left_out) for e in said.centre
        ]

    return Imported(IMPORTER, "the ONNX model", evaluate, _weights(mod))


BY_PACKAGE: dict[str, dict[str, Describe]] = {
    "tvm.relax.frontend.onnx": {"from_onnx": _from_onnx},
    "tvm.relax.frontend.torch": {
        "from_exported_program": _from_exported,
        "from_fx": lambda given, mod: _from_torch(lambda: given["model"], mod),
    },
}
