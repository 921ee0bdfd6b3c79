"""Simpler candidates for a user's module. They edit its TVMScript."""

import ast
from collections.abc import Iterator
from typing import Any

from generators import syntax
from generators.case import Case, Shrinkers
from generators.inputs import Input
from generators.shrinkers import builds, tensors, text


def shrinkers_for(first: Case[Any]) -> Shrinkers:
    def is_valid(case: Case[Any]) -> bool:
        """Recorded values are those of one module, on one set of inputs."""
        is_same = (case.program.text, case.inputs) == (first.program.text, inputs)
        # A dry run that is made real takes minutes for each edit that mends it.
        has_grown = sum(t.size for t in case.inputs) > sum(t.size for t in inputs)
        return (is_same or case.program.recorded is None) and not has_grown

    inputs = first.explicit().inputs
    structure = (forget_values, drop_steps, drop_annotations, text.drop_statements)
    return Shrinkers(
        (*structure, skip_bindings, drop_parameters, *builds.OPTIONS, shrink_numbers),
        (text.keep_an_operand, *tensors.DATA),
        is_valid,
    )


def forget_values(case: Case[Any]) -> Iterator[Case]:
    """Unless the module is wrong as it is written, the interpreter can take over."""
    if case.program.recorded:
        yield case.edited(recorded=None)


def drop_steps(case: Case[Any]) -> Iterator[Case]:
    how, schedule = case.program.how, case.program.schedule
    for n in range(len(how.passes)):
        yield case.edited(how=how.but(passes=how.passes[:n] + how.passes[n + 1 :]))
    for n in reversed(range(len(schedule))):
        rest = schedule[:n] + schedule[n + 1 :]
        made = {node.id for node in ast.walk(syntax.parse(schedule[n])) if _is_assigned(node)}  # type: ignore[attr-defined]
        if not made & text.names_read(syntax.parse("\n".join(rest))):
            yield case.edited(schedule=rest)


def _is_assigned(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)


def mains(tree: ast.AST) -> Iterator[ast.FunctionDef]:
    return (n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.name == "main")


def drop_annotations(case: Case[Any]) -> Iterator[Case]:
    """Relax infers them again, so that other edits may change a type."""

    class Plain(ast.NodeTransformer):
        def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
            return ast.Assign([node.target], node.value) if node.value else node

    tree = text.tree_of(case)
    for main in mains(tree) if case.program.calling == "relax" else ():
        Plain().visit(main).returns = None
        yield text.with_tree(case, tree)


def skip_bindings(case: Case[Any]) -> Iterator[Case]:
    """The readers of a Relax variable take one of its operands in its place."""
    tree = text.tree_of(case)
    bindings = [n for main in mains(tree) for n in ast.walk(main) if isinstance(n, ast.Assign)]
    for binding in reversed(bindings) if case.program.calling == "relax" else ():
        name = ast.unparse(binding.targets[0])
        readers = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and node.id == name and not _is_assigned(node)
        ]
        operands = (n for n in ast.walk(binding.value) if isinstance(n, ast.Name))
        for operand in [n.id for n in operands if n.id not in ("R", "T", "cls")] * bool(readers):
            for reader in readers:
                reader.id = operand
            yield text.with_tree(case, tree)
        for reader in readers:
            reader.id = name


def drop_parameters(case: Case[Any]) -> Iterator[Case]:
    tree, how = text.tree_of(case), case.program.how
    is_flat = how.layout and all(isinstance(kind, str) for kind in how.layout)
    for main in mains(tree) if is_flat else ():
        for n, parameter in enumerate(parameters := main.args.args):
            if parameter.arg not in text.names_read(main):
                main.args.args = parameters[:n] + parameters[n + 1 :]
                smaller = text.with_tree(case, tree).but(
                    inputs=case.inputs[:n] + case.inputs[n + 1 :]
                )
                yield smaller.edited(how=how.but(layout=how.layout[:n] + how.layout[n + 1 :]))
                main.args.args = parameters


def shrink_numbers(case: Case[Any]) -> Iterator[Case]:
    """Each extent of an input, wherever the text has that number."""
    tree = text.tree_of(case)
    numbers = [n for n in ast.walk(tree) if isinstance(n, ast.Constant) and type(n.value) is int]
    for extent in sorted({n for t in case.inputs for n in t.shape if n > 2}, reverse=True):
        written = [number for number in numbers if number.value == extent]
        for size in dict.fromkeys((2, extent // 2)):
            for number in written:
                number.value = size
            inputs = tuple(
                Input.of(t.name, tensors.cut(t.array(), extent, size), symbols=t.symbols)
                for t in case.inputs
            )
            yield (text.with_tree(case, tree) if written else case).but(inputs=inputs)
        for number in written:
            number.value = extent
