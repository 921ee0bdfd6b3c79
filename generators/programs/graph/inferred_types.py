"""Python that holds the types which Relax has inferred for a graph to those of its meaning.

A wrong one does no harm until another operator reads it, and each of those fails in its own way.
"""

import numpy as np

from generators.arithmetic import Arithmetic, Value
from generators.case import Case
from generators.emit import uses_importer
from generators.programs.graph import Graph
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


def type_checks(case: Case) -> str:
    """To run after the case's source, even where that has failed half way."""
    graph = case.program
    if not isinstance(graph, Graph) or uses_importer(case):
        return ""
    with np.errstate(all="ignore"):
        values = graph.values({t.name: Value.of(t.array()) for t in case.inputs}, Arithmetic())
    named = variables(graph, case.inputs)
    return _CHECK + "".join(
        f"check_type({node.op!r}, '{named[name]}', {values[name].array.shape}, "
        f"{values[name].dtype!r})\n"
        for node in graph.nodes
        for name in node.results
    )
