"""Python that holds the types which Relax has inferred for a graph to those of its meaning.

A wrong one does no harm until another operator reads it, and each of those fails in its own way.
"""

from collections.abc import Sequence

from generators.inputs import Input
from generators.programs.graph.nodes import Dataflow
from generators.programs.graph.relax_source import variables

_CHECK = """
def check_type(operator, name, shape, dtype):
    if (variable := globals().get(name)) is None:
        return
    inferred = variable.ty if hasattr(variable, "ty") else variable.struct_info
    said = f"mismatch: the inferred type of {operator} is {inferred}, not {dtype}{list(shape)}"
    assert inferred.ndim in (-1, len(shape)), said
    assert not str(inferred.dtype or "") or str(inferred.dtype) == dtype, said
    for extent, wanted in zip(getattr(inferred.shape, "values", ()), shape):
        assert not isinstance(extent, tirx.IntImm) or extent.value == wanted, said

"""


def inferred_type_checks(graph: Dataflow, inputs: Sequence[Input]) -> str:
    values, named = graph.values_on(inputs), variables(graph, inputs)
    return _CHECK + "".join(
        f"check_type({node.op!r}, '{named[name]}', {values[name].array.shape}, "
        f"{values[name].dtype!r})\n"
        for node in graph.nodes
        for name in node.results
    )
