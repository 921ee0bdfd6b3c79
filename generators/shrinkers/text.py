"""Candidates for a program that is Python, in its field `text`. TVM's parser refuses many."""

import ast
from collections.abc import Iterator
from typing import Any

from generators import syntax
from generators.case import Case

# A longer text is mostly data.
_LONGEST = 200_000
_PER_VARIABLE = 8
# The calls that give the type of their last operands, and how many others come first.
_OTHER_OPERANDS = {
    **dict.fromkeys(("min", "max", "truncdiv", "truncmod", "And", "Or", "Not", "likely"), 0),
    **dict.fromkeys(("abs", "fmod", "floor", "ceil", "trunc", "nearbyint", "popcount"), 0),
    **dict.fromkeys(("Select", "if_then_else"), 1),
}
_EVERYWHERE = {"", "Add", "Sub", "Mult", "Buffer", "prim_func", "launch_thread", "int32", "int64"}


def tree_of(case: Case[Any]) -> ast.Module:
    return syntax.parse(case.program.text if len(case.program.text) <= _LONGEST else "")


def with_tree(case: Case[Any], tree: ast.AST) -> Case[Any]:
    return case.edited(text=f"{ast.unparse(ast.fix_missing_locations(tree))}\n")


def names_read(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    return names | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def size(text: str) -> int:
    """A variable that is read counts for more than any constant that takes its place."""
    nodes = list(ast.walk(syntax.parse(text if len(text) <= _LONGEST else "")))
    read = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    variables = [name for name in read if name not in ("I", "R", "T")]
    return len(nodes) + _PER_VARIABLE * (len(variables) + len({*variables}))


def _names_defined(statement: ast.AST) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(each.asname or each.name).partition(".")[0] for each in statement.names}
    nodes = ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else ()
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _never_written(tree: ast.AST) -> set[str]:
    """The buffers that it allocates and reads. A reproducer should not read what nothing wrote."""
    nodes = list(ast.walk(tree))
    made = (n for n in nodes if isinstance(n, ast.Assign) and _called(n.value) == "alloc_buffer")
    uses = [(ast.unparse(n.value), type(n.ctx)) for n in nodes if isinstance(n, ast.Subscript)]
    names = {name for each in made for name in _names_defined(each)}
    return {name for name in names if (name, ast.Load) in uses and (name, ast.Store) not in uses}


def drop_statements(case: Case[Any]) -> Iterator[Case]:
    """The outer ones first, and in each body the last first. What is still read stays."""
    tree = tree_of(case)
    # The lines that follow a module's text read these.
    needed = names_read(tree) | {"Module", "main"}
    unwritten = _never_written(tree)
    for node in list(ast.walk(tree)):
        body = getattr(node, "body", None)
        for n in reversed(range(len(body))) if isinstance(body, list) and body[1:] else ():
            assert isinstance(body, list)
            if not (needed & _names_defined(body[n]) or isinstance(body[n], ast.Return)):
                statement = body.pop(n)
                if _never_written(tree) <= unwritten:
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


def _places(tree: ast.AST) -> Iterator[tuple[Any, Any, ast.AST]]:
    """Each node that is read, outermost first, with the container and key that hold it."""
    for name, value in ast.iter_fields(tree):
        holder: Any = value if isinstance(value, list) else vars(tree)
        for key in range(len(value)) if isinstance(value, list) else [name]:
            # Where a thread stores is what keeps it from racing with the others.
            if isinstance(node := holder[key], ast.AST) and name not in ("targets", "target"):
                yield holder, key, node
                yield from _places(node)


def _called(node: ast.AST) -> str:
    return (
        node.func.attr
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        else ""
    )


def _alike_parts(node: ast.AST) -> list[ast.expr]:
    """Those of its operands that have its own type."""
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if isinstance(node, ast.UnaryOp):
        return [node.operand]
    if not isinstance(node, ast.Call):
        return []
    if _called(node) == "Cast":
        return node.args[1].args[1:] if _called(node.args[1]) == "Cast" else []  # type: ignore[attr-defined]
    skipped = _OTHER_OPERANDS.get(_called(node))
    return [] if skipped is None else node.args[skipped:]


def simpler_expressions(tree: ast.AST) -> Iterator[ast.AST]:
    """The tree itself, with one part at a time replaced by one of its operands."""
    for holder, key, node in list(_places(tree)):
        for part in _alike_parts(node):
            if not isinstance(part, ast.Constant | ast.UnaryOp):
                holder[key] = part
                yield tree
        holder[key] = node


def simplify_expressions(case: Case[Any]) -> Iterator[Case]:
    return (with_tree(case, tree) for tree in simpler_expressions(tree_of(case)))


def unwrap_bodies(case: Case[Any]) -> Iterator[Case]:
    """A branch in place of its `if`, and a loop's body in place of the loop."""
    tree = tree_of(case)
    for holder, key, node in list(_places(tree)):
        if not isinstance(node, ast.For | ast.If):
            continue
        is_free = isinstance(node, ast.If) or ast.unparse(node.target) not in names_read(node)
        for body in filter(None, (node.body, node.orelse)) if is_free else ():
            holder[key : key + 1] = body
            yield with_tree(case, tree)
            holder[key : key + len(body)] = [node]


def operations(source: str) -> set[str]:
    """The kinds of operation and statement in TVMScript, but those that any program has."""
    nodes = list(ast.walk(syntax.parse(source)))
    kinds = {type(n).__name__ for n in nodes if isinstance(n, ast.operator | ast.If | ast.While)}
    return (kinds | {*map(_called, nodes)}) - _EVERYWHERE
