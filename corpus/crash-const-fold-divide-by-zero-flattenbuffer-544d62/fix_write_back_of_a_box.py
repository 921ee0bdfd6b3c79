import functools
import importlib.util
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Container
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any, TypeVar
import tvm
import tvm_ffi
from collections.abc import Iterator
from typing import Any
from tvm import sym, tirx
# Before 0.27 they are elsewhere, so the fixes that need these helpers stand down.
from tvm.s_tir import SBlock, SBlockRealize

Function = Callable[..., Any]
Kind = type | tuple[type, ...]
F = TypeVar("F", bound=Function)


class Board:
    """By itself, a fix is installed as it is read and is always on. The fuzzer changes both."""

    def __init__(self) -> None:
        self.off: Container[str] = ()
        self.on_act: Callable[[str], None] = lambda name: None
        self.install: Callable[[str, Callable[[], None]], None] = lambda name, install: install()


board = Board()
# Kept in TVM, since each file of fixes has a kit of its own.
applied: set[str] = vars(tvm).setdefault("_applied_fixes", set())


def once(fix: Function) -> None:
    """Applies it now, unless another file has. Two copies of a fix might correct twice."""
    if fix.__name__ not in applied:
        fix()
        applied.add(fix.__name__)


def after_in_place(target: str) -> Callable[[F], F]:
    """As `after`, for a target that edits its arguments. `repair` says whether it did too."""

    def wrap(name: str, repair: Function, usual: Function) -> Function:
        def call(*arguments: Any, **options: Any) -> Any:
            result = usual(*arguments, **options)
            if name not in board.off and _asked(name, repair, result, *arguments, **options):
                board.on_act(name)
            return result

        return call

    return _fix(functools.partial(_replace, target), wrap)


def rewrite(node: Any, kind: Kind, replace: Function) -> Any:
    """With `replace(each)` for each node of that kind in a PrimFunc or a part of one, leaves first.

    It is the same object if nothing was replaced.
    """
    if isinstance(node, tvm.tirx.PrimFunc):
        body = rewrite(node.body, kind, replace)
        return node if body.same_as(node.body) else node.with_body(body)
    if hasattr(tvm.tirx, "stmt_functor"):  # Before 0.27.
        keys = [f"tirx.{each.__name__}" for each in (kind if isinstance(kind, tuple) else [kind])]
        return tvm.tirx.stmt_functor.ir_transform(node, None, replace, keys)
    return tvm_ffi.structural_map(node, (kind, replace))


def _fix(place: Callable[[str, Function], None], wrap: Function) -> Callable[[F], F]:
    def decorate(repair: F) -> F:
        name = repair.__module__.rpartition(".")[2]
        board.install(name, lambda: place(name, functools.partial(wrap, name, repair)))
        return repair

    return decorate


def _asked(name: str, function: Function, *arguments: Any, **options: Any) -> Any:
    """A fix that raises has acted."""
    try:
        return function(*arguments, **options)
    except Exception:
        board.on_act(name)
        raise


def _replace(target: str, name: str, wrap: Function) -> None:
    module, _, path = target.partition(":")
    if module not in sys.modules:
        _on_import.waiting[module].append(
            lambda: board.install(name, lambda: _replace(target, name, wrap))
        )
        return
    *outer, attribute = path.split(".")
    owner = functools.reduce(getattr, outer, sys.modules[module])
    stored = inspect.getattr_static(owner, attribute)
    is_bound = isinstance(stored, classmethod | staticmethod)
    usual = stored.__func__ if is_bound else stored
    wrapped = functools.wraps(usual, updated=())(wrap(usual))
    # TVM's modules import functions from each other by name.
    others = () if outer else _modules_of_tvm(len(sys.modules))
    for each in (owner, *(each for each in others if vars(each).get(attribute) is stored)):
        setattr(each, attribute, type(stored)(wrapped) if is_bound else wrapped)


@functools.lru_cache(1)
def _modules_of_tvm(count_of_all: int) -> list[Any]:
    return [each for key, each in sys.modules.items() if key.startswith("tvm.")]


class _OnImport(MetaPathFinder):
    def __init__(self) -> None:
        self.waiting: defaultdict[str, list[Callable[[], None]]] = defaultdict(list)

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        installs = self.waiting.pop(fullname, None)
        spec: Any = installs and importlib.util.find_spec(fullname)
        if not (installs and spec):
            return None
        load = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            load(module)
            for install in installs:
                install()

        spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]


_on_import = _OnImport()
sys.meta_path.insert(0, _on_import)


def block_sref(schedule: Any, block: Any) -> Any:
    return schedule.get_sref(schedule.get_sblock(block) if isinstance(block, str) else block)


def scope_sref(sref: Any) -> Any:
    """That of the nearest block around it."""
    return sref.parent if isinstance(sref.parent.stmt, SBlock) else scope_sref(sref.parent)


def loops_around(sref: Any) -> list[Any]:
    """Within its scope, outermost first."""
    parent = sref.parent
    return [*loops_around(parent), parent.stmt] if isinstance(parent.stmt, tirx.For) else []


def stages_in(statement: Any, loops: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each outermost block's realisation, with the loops that lead to it."""
    if isinstance(statement, SBlockRealize):
        yield statement, loops
    elif isinstance(statement, tirx.For):
        yield from stages_in(statement.body, (*loops, statement))
    elif isinstance(statement, tirx.SeqStmt):
        for each in statement.seq:
            yield from stages_in(each, loops)


def realisation(sref: Any) -> Any:
    stages = stages_in(sref.parent.stmt.body)
    return next(each for each, _ in stages if each.block.same_as(sref.stmt))


def variables_under(*expressions: Any) -> set[Any]:
    found: set[Any] = set()
    tvm_ffi.structural_walk(tvm_ffi.Array(expressions), (tirx.Var, found.add))
    return found


def reduction_variables(realize: Any) -> set[Any]:
    """Those of the loops that it reduces over."""
    pairs = zip(realize.block.iter_vars, realize.iter_values, strict=True)
    return variables_under(*(value for axis, value in pairs if axis.iter_type == axis.CommReduce))


def clauses_of(predicate: Any) -> list[Any]:
    if isinstance(predicate, tirx.And):
        return clauses_of(predicate.a) + clauses_of(predicate.b)
    return [] if isinstance(predicate, tirx.IntImm) and predicate.value else [predicate]


def conjunction(clauses: list[Any]) -> Any:
    return tirx.all(*clauses) if clauses else tirx.const(True, "bool")


def substituted(expression: Any, values: dict[Any, Any]) -> Any:
    return rewrite(expression, tirx.Var, lambda each: values.get(each, each))


def block_with(block: Any, **changes: Any) -> Any:
    fields = "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations"
    return SBlock(**{name: getattr(block, name) for name in fields.split()} | changes)


def loop_with(loop: Any, **changes: Any) -> Any:
    fields = "loop_var min extent kind body thread_binding annotations step"
    return tirx.For(*(changes.get(name, getattr(loop, name)) for name in fields.split()))


def in_sequence(statements: list[Any]) -> Any:
    """Flat, as the primitives expect."""
    flat = [s for each in statements for s in getattr(each, "seq", [each])]
    return tirx.SeqStmt(flat) if flat[1:] else flat[0]


def replace_block(schedule: Any, sref: Any, **changes: Any) -> None:
    old = sref.stmt
    schedule.state.replace(sref, new := block_with(old, **changes), {old: new})


def replace_statement(schedule: Any, scope: Any, old: Any, new: Any) -> None:
    """One that lies in this scope, and in no block within it."""

    def edited(statement: Any) -> Any:
        if statement.same_as(old):
            return new
        if isinstance(statement, tirx.SeqStmt):
            parts = [edited(each) for each in statement.seq]
            is_same = all(a.same_as(b) for a, b in zip(parts, statement.seq, strict=True))
            return statement if is_same else in_sequence(parts)
        if isinstance(statement, tirx.For):
            body = edited(statement.body)
            return statement if body.same_as(statement.body) else loop_with(statement, body=body)
        return statement

    replace_block(schedule, scope, body=edited(scope.stmt.body))


@once
def write_back_of_a_box():
    """reverse_compute_at gives a consumer the bounding box of what its producer writes under the loop.

    The box ignores the producer's predicate, and the gaps that fused or reordered loops leave. So a
    write-back copies elements that its thread never computed, over those of another.
    """

    import functools
    import math
    import operator
    from typing import Any

    import numpy as np
    import tvm_ffi
    from tvm import tirx
    from tvm.s_tir import SBlockRealize

    ENTRY = "3fbb94"
    FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "CalculateProvidedRequiredRegions"

    # The two are compared at this many turns of the outer loops, and on tiles up to this size.
    _MOST_TURNS, _LARGEST_TILE = 64, 2**14
    _OPERATIONS: dict[str, Any] = {
        "Add": operator.add,
        "Sub": operator.sub,
        "Mul": operator.mul,
        "And": operator.and_,
        "FloorDiv": np.floor_divide,
        "FloorMod": np.mod,
        "Min": np.minimum,
        "Max": np.maximum,
        "LT": operator.lt,
        "LE": operator.le,
        "GT": operator.gt,
        "GE": operator.ge,
        "EQ": operator.eq,
        "NE": operator.ne,
        "Or": operator.or_,
    }


    @after_in_place("tvm.s_tir.schedule.schedule:Schedule.reverse_compute_at")
    def in_its_producers_loops(
        result: None, schedule: Any, block: Any, loop: Any, *_: Any, **__: Any
    ) -> bool:
        sref, at = block_sref(schedule, block), schedule.get_sref(loop)
        outer = [*loops_around(at), at.stmt]
        moved, own = realisation(sref), loops_around(sref)[len(outer) :]
        if not (exact := _following_its_producer(moved.block, at.stmt)):
            return False
        try:
            if not _does_more(outer, (moved, own), exact):
                return False
        except LookupError:  # A symbolic size, a huge tile, or an unusual index.
            return False
        realize, loops = exact
        fresh = {each.loop_var: tirx.Var(f"ax{n}", each.loop_var.ty) for n, each in enumerate(loops)}
        values = [substituted(each, fresh) for each in realize.iter_values]
        nest = SBlockRealize(values, substituted(realize.predicate, fresh), moved.block)
        for each in reversed(loops):
            first, extent = substituted(each.min, fresh), substituted(each.extent, fresh)
            nest = tirx.For(fresh[each.loop_var], first, extent, tirx.ForKind.SERIAL, nest)
        replace_statement(schedule, scope_sref(sref), own[0] if own else moved, nest)
        return True


    def _following_its_producer(block: Any, loop: Any) -> tuple[Any, list[Any]] | None:
        """For a block that takes one element of its producer for each of its own."""
        stages = [each for each in stages_in(loop.body) if not each[0].block.same_as(block)]
        links = [
            (read, write, producer, loops)
            for producer, loops in stages
            for write in producer.block.writes
            for read in block.reads
            if read.source.same_as(write.source)
        ]
        if not links or any(not each[0].same_as(links[0][0]) for each in links):
            return None
        # A reduction that has been decomposed ends with its update.
        read, write, producer, loops = links[-1]
        axes = [each.var for each in block.iter_vars if each.iter_type == each.DataPar]
        is_of_points = all(_is_one(each.extent) for each in (*read.region, *write.region))
        indices = [each.min for each in read.region]
        if not (is_of_points and len(indices) == len(block.iter_vars) and {*indices} == {*axes}):
            return None
        names = (each.var for each in producer.block.iter_vars)
        bindings = dict(zip(names, producer.iter_values, strict=True))
        written = [substituted(each.min, bindings) for each in write.region]
        by_axis = dict(zip(indices, written, strict=True))
        values = [by_axis[axis].astype(axis.ty.dtype) for axis in axes]
        reduced = reduction_variables(producer)
        clauses = [
            each for each in clauses_of(producer.predicate) if not variables_under(each) & reduced
        ]
        # The consumer may need less than its producer makes.
        sources = dict(zip(indices, (each.min for each in write.region), strict=True))
        made = {each.var: each.dom for each in producer.block.iter_vars}
        for axis, value in zip(block.iter_vars, values, strict=True):
            if not tvm_ffi.structural_equal(axis.dom, made.get(sources[axis.var])):
                clauses += [axis.dom.min <= value, value < axis.dom.min + axis.dom.extent]
        used = variables_under(*values, *clauses)
        realize = SBlockRealize(values, conjunction(clauses), block)
        return realize, [each for each in loops if each.loop_var in used]


    def _is_one(extent: Any) -> bool:
        return isinstance(extent, tirx.IntImm) and extent.value == 1


    def _does_more(outer: list[Any], stock: Any, exact: Any) -> bool:
        extents = [int(_value(each.extent, {})) for each in outer]
        count = math.prod(extents)
        # Evenly spaced turns could all fall at the same place in a row.
        drawn = np.random.default_rng(0).integers(count, size=_MOST_TURNS)
        turns = np.arange(count) if count <= _MOST_TURNS else np.append(drawn, count - 1)
        places = zip(outer, np.unravel_index(turns, extents), strict=True)
        at = {each.loop_var: (n + _value(each.min, {}))[:, None] for each, n in places}
        visits = functools.partial(_visits, at, len(turns))
        return not np.isin(visits(*stock), visits(*exact)).all()


    def _visits(at: dict[Any, Any], turns: int, realize: Any, loops: list[Any]) -> Any:
        """A number for each pair of a turn and an element that the block visits in it."""
        sizes = [int(np.max(_value(each.extent, at))) for each in loops]
        if math.prod(sizes) > _LARGEST_TILE:
            raise LookupError
        at, runs = dict(at), np.ones((turns, math.prod(sizes)), bool)
        for each, n in zip(loops, np.indices(sizes).reshape(len(sizes), runs.shape[1]), strict=True):
            runs &= n < _value(each.extent, at)
            at[each.loop_var] = n + _value(each.min, at)
        numbers = np.arange(turns)[:, None] + np.zeros(runs.shape, int)
        for axis, value in zip(realize.block.iter_vars, realize.iter_values, strict=True):
            numbers = numbers * int(_value(axis.dom.extent, {})) + _value(value, at)
        return numbers[runs & np.asarray(_value(realize.predicate, at), bool)]


    def _value(expression: Any, at: dict[Any, Any]) -> Any:
        if isinstance(expression, tirx.IntImm):
            return int(expression)
        if isinstance(expression, tirx.Var):
            return at[expression]
        if isinstance(expression, tirx.Cast):
            return _value(expression.value, at)
        operation = _OPERATIONS[type(expression).__name__]
        return operation(_value(expression.a, at), _value(expression.b, at))
