"""Keeps an expression from the simplifier for one pass, inside a call that it cannot see into."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from fuzz.fixes.kit import around, around_pass, rewrite
from fuzz.fixes.tir._statements import prim_functions, with_functions

_HIDDEN = "hidden_from_the_simplifier"
_DIVISIONS = (tirx.FloorDiv, tirx.FloorMod)
# Of a division, the others in its index, and where each iterator starts.
DivisionTest = Callable[[Any, Sequence[Any], dict[Any, Any]], bool]


def parts_in(node: Any, kinds: Any) -> list[Any]:
    found: list[Any] = []
    tvm_ffi.structural_walk(node, (kinds, found.append))
    return found


def hidden_from(*passes: str) -> Callable[[Any], Any]:
    """`find(function)` lists the expressions that these passes would get wrong."""

    def decorate(find: Any) -> Any:
        @functools.wraps(find)
        def run_hiding(run: Any, mod: Any) -> Any:
            return while_hidden(find, run, mod)

        def has_any(mod: Any) -> bool:
            return any(map(find, prim_functions(mod).values()))

        for each in passes:
            around_pass(each, when=has_any)(run_hiding)
        return find

    return decorate


def while_hidden(find: Callable[[Any], list[Any]], run: Any, mod: Any) -> Any:
    mod = run(with_functions(mod, lambda function: _hiding(function, find(function))))
    return with_functions(mod, lambda function: rewrite(function, tvm.ir.Call, _revealed))


def _hiding(function: Any, expressions: list[Any]) -> Any:
    """One that holds another is rebuilt before it is met, and the inner call hides enough."""
    wanted = {each.__chandle__() for each in expressions}

    def hide(node: Any) -> Any:
        is_wanted = node.__chandle__() in wanted
        return tirx.call_pure_extern(node.ty.dtype, _HIDDEN, node) if is_wanted else node

    kinds: Any = tuple({type(each) for each in expressions})
    return rewrite(function, kinds, hide) if kinds else function


def _revealed(call: Any) -> Any:
    name = call.args[0] if len(call.args) == 2 else None
    is_ours = isinstance(name, tvm.ir.StringImm) and name.value == _HIDDEN
    return call.args[1] if is_ours else call


def unresolved_as_iterator(is_misread: DivisionTest) -> DivisionTest:
    """An index with such a division is left as it is, like any that the analysis cannot read."""

    def among(node: Any, starts: dict[Any, Any]) -> list[Any]:
        divisions = parts_in(node, _DIVISIONS)
        return [each for each in divisions if is_misread(each, divisions, starts)]

    @hidden_from("tvm.tirx.transform:FlattenBuffer")
    @functools.wraps(is_misread)
    def in_indices(function: Any) -> list[Any]:
        # One look at the whole body rules out most functions.
        if not among(function.body, starts := iterator_starts(function)):
            return []
        accesses = parts_in(function.body, (tvm.ir.TensorLoad, tirx.BufferStore))
        return [each for access in accesses for each in among(access.indices, starts)]

    def is_asked(indices: Any, input_iters: Any, *_: Any, **__: Any) -> list[Any]:
        starts = {variable: extent.min for variable, extent in input_iters.items()}
        return among(tvm_ffi.Array(indices), starts)

    @around("tvm.sym.iter_affine_map:iter_map_simplify", when=is_asked)
    @functools.wraps(is_misread)
    def unchanged(simplify: Any, indices: Any, *_: Any, **__: Any) -> Any:
        return tvm_ffi.Array(indices)

    return is_misread


def iterator_starts(function: Any) -> dict[Any, Any]:
    """The first value of each variable of a loop or a thread."""
    starts = {}
    for each in parts_in(function.body, (tirx.For, tirx.AttrStmt)):
        if isinstance(each, tirx.For):
            starts[each.loop_var] = each.min
        elif isinstance(each.node, tirx.IterVar):
            starts[each.node.var] = tirx.const(0)
    return starts


def iterators_in(expression: Any, starts: dict[Any, Any]) -> set[Any]:
    return {each for each in parts_in(expression, tirx.Var) if each in starts}


def scaled_terms(expression: Any, scale: int = 1) -> Iterator[tuple[Any, int]]:
    """The terms of a sum, each with its constant factor."""
    if isinstance(expression, tirx.Add | tirx.Sub):
        yield from scaled_terms(expression.a, scale)
        yield from scaled_terms(expression.b, scale if isinstance(expression, tirx.Add) else -scale)
    elif isinstance(expression, tirx.Mul) and isinstance(expression.b, tirx.IntImm):
        yield from scaled_terms(expression.a, scale * int(expression.b))
    elif isinstance(expression, tirx.Mul) and isinstance(expression.a, tirx.IntImm):
        yield from scaled_terms(expression.b, scale * int(expression.a))
    else:
        yield expression, scale
