"""What a case has put together, as far as that could lead TVM down another path."""

import re
from itertools import product

from generators.case import Case
from generators.inputs import Input
from generators.programs.kernel.staging import MAX_THREADS
from oracles.outcome import Outcome

_WARP = 32


def combinations(case: Case, outcome: Outcome) -> tuple[str, ...]:
    """Each starts with its kind."""
    operators = case.program.operators()
    dtypes = [tensor.dtype for tensor in case.inputs[:1]]
    shapes = [_shape_class(tensor) for tensor in case.inputs[:1]]
    paths = [*outcome.rules, *["importer"] * (case.build.opset is not None)]
    kinds = {
        "dtype": product([*operators, *outcome.rules], dtypes),
        "shape": product([*operators, *outcome.rules], shapes),
        "rule": product(operators, paths),
        "fused": [(re.sub(r"\d+(?=_|$)", "", name),) for name in outcome.kernels],
        "form": [(form,) for form in outcome.forms],
    }
    return tuple(sorted({" ".join((kind, *each)) for kind in kinds for each in kinds[kind]}))


def _shape_class(tensor: Input) -> str:
    classes = {
        "empty": tensor.size == 0,
        "symbolic": bool(tensor.symbols),
        "scalar": not tensor.shape,
        "unit": 1 in tensor.shape,
        "large": tensor.size > MAX_THREADS,
        "ragged": tensor.size > _WARP and tensor.size % _WARP != 0,
    }
    return next((name for name, holds in classes.items() if holds), "plain")
