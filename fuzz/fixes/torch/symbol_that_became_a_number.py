"""Where the export has found a dynamic extent to be fixed, the importer still makes it a symbol.

Its name is a number, which is no name in CUDA. Nor can Relax tell that it equals the same extent
elsewhere, so what joins the two has no shape.
"""

from typing import Any

from tvm import relax, tirx

from fuzz.fixes.kit import after

ENTRY = "b9062b"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter.create_input_vars",
)


def _fixed(var: Any) -> Any:
    """The symbol's name is its value."""
    old = list(var.ty.shape)
    if not any(are_numbers := [isinstance(n, tirx.Var) and n.name.isdigit() for n in old]):
        return var
    shape = [int(n.name) if is_one else n for n, is_one in zip(old, are_numbers, strict=True)]
    return relax.Var(var.name, relax.TensorType(shape, var.ty.dtype))


@after(
    "tvm.relax.frontend.torch.exported_program_translator:ExportedProgramImporter.create_input_vars"
)
def with_that_number(made: Any, *_: Any) -> Any:
    weights, inputs, *rest = made
    fixed = {name: _fixed(var) for name, var in inputs.items()}
    is_same = all(fixed[name] is var for name, var in inputs.items())
    return made if is_same else (weights, fixed, *rest)
