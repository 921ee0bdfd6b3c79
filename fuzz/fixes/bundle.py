"""Fixes as one file that needs only TVM, numpy and the standard library. To run it applies them."""

import ast
import textwrap
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import NamedTuple

from fuzz.fixes import catalogue
from generators import syntax

_OURS = "fuzz.fixes."
_IMPORTS = ast.Import | ast.ImportFrom


class _Statement(NamedTuple):
    node: ast.stmt
    # With the comments above it.
    text: str

    @property
    def defines(self) -> set[str]:
        node = self.node
        if isinstance(node, _IMPORTS):
            return {each.asname or each.name.partition(".")[0] for each in node.names}
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            return {node.name}
        return _names(node, ast.Store) if isinstance(node, ast.Assign | ast.AnnAssign) else set()


def bundle(names: Iterable[str]) -> str:
    """What they use of the kit and the helpers comes first."""
    helpers: dict[str, list[_Statement]] = {}
    _add(f"{_OURS}kit", helpers)
    # Each is a function, so that their names stay apart.
    fixes = [
        f"@once\ndef {name}():\n{_indented(_alone(catalogue()[name].text, helpers))}"
        for name in names
    ]
    if not fixes:
        return ""
    used = _used([each for part in helpers.values() for each in part], "".join(fixes))
    imports = dict.fromkeys(each.text.lstrip() for each in used if isinstance(each.node, _IMPORTS))
    rest = (each.text for each in used if not isinstance(each.node, _IMPORTS))
    return "\n\n".join(["".join([*imports, *rest]), *fixes])


def module_text(module: str) -> str:
    return (files("fuzz.fixes") / f"{module.removeprefix(_OURS).replace('.', '/')}.py").read_text()


def _add(module: str, helpers: dict[str, list[_Statement]]) -> None:
    if module not in helpers:
        statements = [*_statements(_alone(module_text(module), helpers))]
        helpers[module] = statements[1:]  # Without the docstring.


def _alone(text: str, helpers: dict[str, list[_Statement]]) -> str:
    """Without its imports of our own modules, which are added to `helpers`."""
    kept = []
    for node, lines in _statements(text):
        if isinstance(node, ast.ImportFrom) and (module := node.module or "").startswith(_OURS):
            _add(module, helpers)
        else:
            kept.append(lines)
    return "".join(kept)


def _statements(text: str) -> Iterator[_Statement]:
    lines, start = text.splitlines(keepends=True), 0
    for node in syntax.parse(text).body:
        yield _Statement(node, "".join(lines[start : node.end_lineno]))
        start = node.end_lineno or 0


def _used(statements: list[_Statement], by: str) -> list[_Statement]:
    """One that defines no name is there for what it does."""
    wanted, used = _names(syntax.parse(by), ast.Load), list[_Statement]()
    while used != (now := [s for s in statements if not s.defines or s.defines & wanted]):
        used = now
        wanted.update(*(_names(each.node, ast.Load) for each in used))
    return used


def _names(tree: ast.AST, use: type) -> set[str]:
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {node.id for node in nodes if isinstance(node.ctx, use)}


def _indented(text: str) -> str:
    """But not within a string, such as one of TVMScript. The docstring is only read."""
    tree = syntax.parse(text)
    strings = (
        node
        for statement in tree.body[1:]
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant | ast.JoinedStr)
    )
    inside = {n for node in strings for n in range(node.lineno, node.end_lineno or 0)}
    lines = enumerate(text.splitlines(keepends=True))
    return "".join(line if n in inside else textwrap.indent(line, "    ") for n, line in lines)
