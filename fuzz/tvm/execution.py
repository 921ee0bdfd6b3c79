"""Runs the Python that a case is written as."""

import linecache
import re
import sys
import traceback
import types
from typing import Any

import tvm

from generators import emit
from generators.case import Case
from triage.classify.tracebacks import CASE_FILE


def execute(source: str, filename: str, namespace: dict[str, Any]) -> None:
    """Runs source so that tracebacks and TVMScript's parser can read its lines."""
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    namespace["__file__"] = filename
    exec(compile(source, filename, "exec", dont_inherit=True), namespace)


def case_namespace() -> dict[str, Any]:
    # TVMScript finds a class's source through its module.
    module = sys.modules["case"] = types.ModuleType("case")
    execute(emit.IMPORTS, f"{CASE_FILE} imports", vars(module))
    return vars(module)


def namespace_for(case: Case) -> dict[str, Any]:
    """With what the case's own lines read. Its `model` is None if ONNX cannot express it."""
    namespace = case_namespace()
    namespace["constants"] = {t.name: t.array() for t in case.inputs if t.constant}
    if case.uses_importer:
        namespace["model"] = case.program.onnx_model(case.inputs, case.build.opset)
    return namespace


def importers_node(error: Exception) -> str:
    """The first result of the node that the ONNX importer had come to, if it raised this."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    nodes = (f.f_locals.get("node") for f in frames if f.f_code.co_name == "_construct_nodes")
    return next((str(node.output[0]) for node in nodes if node is not None), "")


def unlowered_operator(message: str) -> str:
    """The operator that reached the virtual machine's code generator, if it has no legalisation.

    One that has fails in the same words wherever its operands' shapes are unknown.
    """
    found = re.search(r"Offending call:\nR\.([\w.]+)", message)
    name = f"relax.{found[1]}" if found else ""
    is_bare = name in tvm.ir.Op.list_op_names() and not tvm.ir.Op.get(name).get_attr("FLegalize")
    return name * is_bare
