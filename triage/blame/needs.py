"""What a reduced case still has. Shrinkers try to take each of these out, so it is needed."""

from collections.abc import Callable

import numpy as np

from generators import dtypes
from generators.case import Case
from generators.inputs import Input
from generators.programs.kernel.staging import MAX_THREADS
from triage.blame.steps import Diagnosis

_LARGE = "more than one block"


def _has_extreme(tensor: Input) -> bool:
    array = tensor.array().astype(dtypes.working_dtype(tensor.dtype))
    is_numeric = tensor.dtype in dtypes.NUMERIC
    return is_numeric and bool(
        (~np.isfinite(array) | np.isin(array, dtypes.limits(tensor.dtype))).any()
    )


_TRAITS: dict[str, Callable[[Input], bool]] = {
    "an empty tensor": lambda tensor: tensor.size == 0,
    "a symbolic extent": lambda tensor: any(tensor.symbols),
    "a constant": lambda tensor: tensor.constant and dtypes.is_float(tensor.dtype),
    "a sub-byte type": lambda tensor: tensor.dtype in dtypes.SUB_BYTE_BITS,
    "a narrow float": lambda tensor: tensor.dtype in ("float16", "bfloat16", *dtypes.FLOAT8),
    "float64": lambda tensor: tensor.dtype == "float64",
    "an extreme value": _has_extreme,
    _LARGE: lambda tensor: tensor.size > MAX_THREADS,
}


def not_needed(case: Case) -> list[str]:
    """The traits that a failing case does without."""
    lacking = [name for name, holds in _TRAITS.items() if not any(map(holds, case.inputs))]
    # A dry run has sizes far beyond those of the inputs.
    return [name for name in lacking if not (case.dry_runs and name == _LARGE)]


def needs(reduced: Case, diagnosis: Diagnosis) -> tuple[str, ...]:
    traits = _TRAITS.keys() - not_needed(reduced)
    return tuple(sorted({*traits, *diagnosis.needs, *reduced.build.config}))
