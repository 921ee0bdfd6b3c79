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
from typing import Any
from tvm import s_tir, tirx
from collections.abc import Callable, Iterable, Sequence
from tvm import s_tir, sym, tirx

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


def around(target: str, *, when: Callable[..., object]) -> Callable[[F], F]:
    """Calls `repair(usual, *arguments)` in place of the target, `when(*arguments)`."""
    return _fix(functools.partial(_replace, target), functools.partial(_instead, when))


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


def nodes(node: Any, kind: Kind) -> list[Any]:
    """Each node of that kind in a PrimFunc or a part of one, leaves first."""
    found = []

    def note(each: Any) -> Any:
        found.append(each)
        return each

    rewrite(node, kind, note)
    return found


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


def _instead(when: Function, name: str, repair: Function, usual: Function) -> Function:
    def call(*arguments: Any, **options: Any) -> Any:
        if name in board.off or not _asked(name, when, *arguments, **options):
            return usual(*arguments, **options)
        board.on_act(name)
        return repair(usual, *arguments, **options)

    return call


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
    others = [each for key, each in sys.modules.items() if key.startswith("tvm.") and not outer]
    for each in (owner, *(each for each in others if vars(each).get(attribute) is stored)):
        setattr(each, attribute, type(stored)(wrapped) if is_bound else wrapped)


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

# Both moved in 0.27.
sblocks: Any = s_tir if hasattr(s_tir, "SBlock") else tirx
BufferRead: Any = getattr(tvm.ir, "TensorLoad", None) or tirx.BufferLoad


def accessed_buffer(access: Any) -> Any:
    return access.source if hasattr(access, "source") else access.buffer


def sblock_with(block: Any, **changes: Any) -> Any:
    fields = "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations"
    return sblocks.SBlock(**{name: getattr(block, name) for name in fields.split()} | changes)


def is_literally(expression: Any, value: int) -> bool:
    return isinstance(expression, tirx.IntImm) and expression.value == value
# Marks a reduction over one element that has been made a plain computation.
FOLDED_REDUCTION = "folded_unit_reduction"


@once
def unit_reduction():
    """dlight drops a reduction axis of extent 1, but keeps the block's initial value.

    It then inlines the next block into both that and the update, so `matmul(a, b) + c` adds `c` twice,
    or a later step crashes (apache/tvm#20036).
    """

    from typing import Any

    from tvm import s_tir, tirx

    ENTRY = "fd957f"
    FAULT = "src/s_tir/schedule/transform.cc", "NormalizePrimFunc"


    def _unit_reductions(func: Any) -> list[Any]:
        """The buffers of those whose results another block reads."""
        blocks = nodes(func, sblocks.SBlock)
        return [
            block.init.buffer
            for block in blocks
            if _is_unit_reduction(block)
            and any(
                accessed_buffer(region).same_as(block.init.buffer)
                for other in blocks
                if not other.same_as(block)
                for region in other.reads
            )
        ]


    def _is_unit_reduction(block: Any) -> bool:
        # A block within it may reduce over more axes.
        if not isinstance(block.init, tirx.BufferStore) or nodes(block.body, sblocks.SBlock):
            return False
        extents = [axis.dom.extent for axis in block.iter_vars if axis.iter_type == axis.CommReduce]
        return bool(extents) and all(is_literally(extent, 1) for extent in extents)


    @around(
        "tvm.s_tir.dlight.base.transform:_apply_rules",
        when=lambda func, *_, **__: _unit_reductions(func),
    )
    def as_plain_computations(apply_rules: Any, func: Any, *rest: Any, **options: Any) -> Any:
        totals = set(_unit_reductions(func))

        def fold(block: Any) -> Any:
            if not (_is_unit_reduction(block) and block.init.buffer in totals):
                return block

            def initial(load: Any) -> Any:
                return block.init.value if accessed_buffer(load).same_as(block.init.buffer) else load

            return sblock_with(
                block,
                iter_vars=[tirx.IterVar(axis.dom, axis.var, axis.DataPar) for axis in block.iter_vars],
                body=rewrite(block.body, BufferRead, initial),
                init=None,
                annotations={**block.annotations, FOLDED_REDUCTION: 1},
            )

        return apply_rules(rewrite(func, sblocks.SBlock, fold), *rest, **options)


    def _is_folded(schedule: Any, block: Any) -> bool:
        return (
            _is_still_there(schedule, block) and FOLDED_REDUCTION in _get(schedule, block).annotations
        )


    def _get(schedule: Any, block: Any) -> Any:
        return schedule.get(schedule._normalize_block_arg(block))


    def _is_still_there(schedule: Any, block: Any) -> bool:
        """Matmul also tries to inline blocks that it has inlined already."""
        try:
            return _get(schedule, block) is not None
        except Exception:
            return False


    def _is_or_follows_folded(schedule: Any, block: Any) -> bool:
        blocks = [block, *schedule.get_producers(block)] if _is_still_there(schedule, block) else []
        return any(_is_folded(schedule, each) for each in blocks)


    @around("tvm.s_tir:Schedule.compute_inline", when=_is_folded)
    @around("tvm.s_tir:Schedule.reverse_compute_inline", when=_is_or_follows_folded)
    def still_not_inlined(*_: Any, **__: Any) -> None:
        """TVM inlines neither a reduction nor anything that follows into it. Its rules rely on that."""
        raise s_tir.ScheduleError("The block is a reduction.")
