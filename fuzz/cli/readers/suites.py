"""Tells a file of pytest tests from a script, without running it."""

import ast
import re
from pathlib import Path
from typing import TypeGuard

_STARTS_PYTEST = ("tvm.testing.main", "testing.main", "pytest.main")
# A kernel may be called `test_add`.
_MAKES_IR = re.compile(r"prim_func|ir_module|\.function\b|\.macro\b")


def is_suite(path: Path, text: str) -> bool:
    """A script too may have a function called `test_...`, but then it calls that itself."""
    tree = ast.parse(text)
    nodes = [*ast.walk(tree)]
    if any(ast.unparse(n.func) in _STARTS_PYTEST for n in nodes if _is_a_method_call(n, "main")):
        return True
    tests = {each.name for each in tree.body if _is_a_test(each)}
    names = {each.id for each in nodes if isinstance(each, ast.Name)}
    is_for_pytest = "pytest" in names or re.fullmatch(r"test_.*|.*_test", path.stem)
    return bool(tests if is_for_pytest else tests - names)


def _is_a_method_call(node: ast.AST, name: str) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") == name


def _is_a_test(node: ast.stmt) -> TypeGuard[ast.FunctionDef | ast.ClassDef]:
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        return False
    if any(_MAKES_IR.search(ast.unparse(each)) for each in node.decorator_list):
        return False
    if isinstance(node, ast.FunctionDef):
        return node.name.startswith("test")
    return any(map(_is_a_test, node.body))
