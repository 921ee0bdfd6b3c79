"""Runs the Python that a case is written as."""

import importlib
import linecache
import re
import sys
import traceback
import types
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import tvm

from generators import emit
from generators.case import Case
from triage.classify.tracebacks import CASE_FILE

# Each importer's loop over the nodes, and what it calls one.
_NODE_LOOPS: dict[str, Callable[[Any], object]] = {
    "_construct_nodes": lambda node: node.output[0],
    "_translate_fx_graph": lambda node: node.name,
}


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


def preload_torch() -> None:
    """Before anything else imports PyTorch, so that the server does it once for all its workers."""
    if find_spec("torch"):
        importlib.import_module("generators.programs.pytorch.eager")


def namespace_for(case: Case) -> dict[str, Any]:
    """With what the case's own lines read. Its `model` is None if ONNX cannot express it."""
    if case.program.extra == "torch":
        preload_torch()
    namespace = case_namespace()
    namespace["constants"] = {t.name: t.array() for t in case.inputs if t.constant}
    if case.uses_importer:
        namespace["model"] = case.program.onnx_model(case.inputs, case.build.opset)
    return namespace


def importers_node(error: Exception) -> str:
    """The node that an importer had come to, if it raised this."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        name_of, node = _NODE_LOOPS.get(frame.f_code.co_name), frame.f_locals.get("node")
        if name_of and node is not None:
            return str(name_of(node))
    return ""


def unlowered_operator(message: str) -> str:
    """The operator that reached the virtual machine's code generator, if it has no legalisation.

    One that has fails in the same words wherever its operands' shapes are unknown.
    """
    found = re.search(r"Offending call:\nR\.([\w.]+)", message)
    name = f"relax.{found[1]}" if found else ""
    is_bare = name in tvm.ir.Op.list_op_names() and not tvm.ir.Op.get(name).get_attr("FLegalize")
    return name * is_bare
