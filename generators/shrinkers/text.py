"""Candidates for a program that is Python, in its field `text`. TVM's parser refuses many."""

import ast
from collections.abc import Iterator
from typing import Any

from generators.case import Case

# A longer text is mostly data.
_LONGEST = 200_000


def tree_of(case: Case[Any]) -> ast.Module:
    return ast.parse(case.program.text if len(case.program.text) <= _LONGEST else "")


def with_tree(case: Case[Any], tree: ast.AST) -> Case[Any]:
    return case.edited(text=f"{ast.unparse(ast.fix_missing_locations(tree))}\n")


def names_read(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    return names | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def _names_defined(statement: ast.AST) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(each.asname or each.name).partition(".")[0] for each in statement.names}
    nodes = ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else ()
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def drop_statements(case: Case[Any]) -> Iterator[Case]:
    """The outer ones first, and in each body the last first. What is still read stays."""
    tree = tree_of(case)
    # The lines that follow a module's text read these.
    needed = names_read(tree) | {"Module", "main"}
    for node in list(ast.walk(tree)):
        body = getattr(node, "body", None)
        for n in reversed(range(len(body))) if isinstance(body, list) and body[1:] else ():
            assert isinstance(body, list)
            if not (needed & _names_defined(body[n]) or isinstance(body[n], ast.Return)):
                statement = body.pop(n)
                yield with_tree(case, tree)
                body.insert(n, statement)


def keep_an_operand(case: Case[Any]) -> Iterator[Case]:
    """In place of the value that a statement assigns or returns."""
    tree = tree_of(case)
    for node in reversed(list(ast.walk(tree))):
        if isinstance(node, ast.Assign | ast.Return):
            value = node.value
            for node.value in _operands(value):
                yield with_tree(case, tree)
            node.value = value


def _operands(value: ast.expr | None) -> list[ast.expr]:
    if isinstance(value, ast.BinOp):
        return [value.left, value.right]
    parts = value.args if isinstance(value, ast.Call) else getattr(value, "elts", [])
    return [p for p in parts if isinstance(p, ast.Name | ast.Subscript | ast.BinOp | ast.Call)]
