"""Fixes as one file that needs only TVM, numpy and the standard library. To run it applies them."""

import ast
import textwrap
from collections.abc import Iterable
from importlib.resources import files

from fuzz.fixes import catalogue

_OURS = "fuzz.fixes."


def bundle(names: Iterable[str]) -> str:
    helpers: dict[str, str] = {}
    # Each is a function, so that their names stay apart.
    fixes = [
        f"def {name}():\n{_indented(_alone(catalogue()[name].text, helpers))}\n\n{name}()\n"
        for name in names
    ]
    return "\n\n".join([*helpers.values(), *fixes])


def _alone(text: str, helpers: dict[str, str]) -> str:
    """Without its imports of our own modules, which are added to `helpers`."""
    lines = text.splitlines(keepends=True)
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.ImportFrom) and (module := node.module or "").startswith(_OURS):
            del lines[node.lineno - 1 : node.end_lineno]
            if module not in helpers:
                path = files("fuzz.fixes") / f"{module.removeprefix(_OURS).replace('.', '/')}.py"
                helpers[module] = _alone(path.read_text(), helpers)
    return "".join(lines)


def _indented(text: str) -> str:
    """But not within a string, such as one of TVMScript. The docstring is only read."""
    tree = ast.parse(text)
    strings = (
        node
        for statement in tree.body[1:]
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant | ast.JoinedStr)
    )
    inside = {n for node in strings for n in range(node.lineno, node.end_lineno or 0)}
    lines = enumerate(text.splitlines(keepends=True))
    return "".join(line if n in inside else textwrap.indent(line, "    ") for n, line in lines)
