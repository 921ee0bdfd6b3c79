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
from collections.abc import Callable
from typing import Any
import math
from collections.abc import Callable, Sequence
import numpy as np
from tvm import sym, tirx

Function = Callable[..., Any]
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


def start_of(layout: Any, axis: str = "m") -> Any:
    return sum(each for key, each in getattr(layout, "offset", {}).items() if key.name == axis)

# For each axis of threads: how many threads lie between its steps, and how many steps it has.
_THREAD_AXES = {
    "tx": (1, 1024),
    "laneid": (1, 32),
    "tid_in_wg": (1, 128),
    "warpid": (32, 32),
    "wid_in_wg": (32, 4),
    "wgid": (128, 8),
}


def is_spread(region: Any) -> bool:
    """Whether it lies in the registers of several threads."""
    digits = getattr(region.source.layout, "shard", ())
    return region.source.scope() == "local" and any(each.axis.is_thread() for each in digits)


def lengths_of(region: Any) -> list[int]:
    return [int(each.extent) for each in region.region]


def holders_of(region: Any) -> np.ndarray:
    """For each element, the first thread that has it."""
    buffer = region.source
    places = np.ix_(*(int(each.min) + np.arange(int(each.extent)) for each in region.region))
    flat = np.ravel_multi_index(places, [int(each) for each in buffer.shape])
    digits = np.unravel_index(flat, [int(each.extent) for each in buffer.layout.shard])
    steps = [
        int(each.stride) * _THREAD_AXES.get(each.axis.name, (0, 0))[0]
        for each in buffer.layout.shard
    ]
    return np.asarray(sum(digit * step for digit, step in zip(digits, steps, strict=True)))


def placed_in(region: Any, offsets: Sequence[Any]) -> list[Any]:
    """The indices of an element, from its offsets along the region's axes that are not of 1."""
    remaining = iter(offsets)
    return [each.min + (next(remaining) if each.extent > 1 else 0) for each in region.region]


class Registers:
    """What a thread sees of one tile's storage."""

    def __init__(self, region: Any) -> None:
        self.region, self.tile = region, region.source
        layout, scope = self.tile.layout, self.tile.scope()
        span = (layout.storage() if scope == "local" else layout).span()
        self.flat = tirx.decl_buffer(
            (span,), self.tile.dtype, "own", elem_offset=self.tile.elem_offset, scope=scope
        )
        self.declaration = tirx.DeclBuffer(self.flat, data=self.tile.data)

    def address(self, indices: Sequence[Any]) -> list[Any]:
        places = self.tile.layout.apply(*indices, shape=list(self.tile.shape))
        return [places.get("m", 0)]

    def each(self, context: Any, statement: Callable[[list[Any], list[Any]], Any]) -> Any:
        """`statement(its offsets in the region, its address)` for each that is in the region."""
        layout, thread = self.tile.layout, context.launch_params["threadIdx.x"].var
        turn, turns, flat, weight = tirx.Var("turn", "int32"), 1, 0, 1
        here = {
            name: thread // step % count - start_of(layout, name)
            for name, (step, count) in _THREAD_AXES.items()
        }
        left: dict[str, Any] = {}
        for n, each in reversed([*enumerate([*layout.replica, *layout.shard])]):
            name, extent, stride = each.axis.name, int(each.extent), int(each.stride)
            if each.axis.is_thread():
                digit = here[name] // max(stride, 1) % extent
                left[name] = left.get(name, here[name]) - digit * stride
            else:
                digit, turns = turn // turns % extent, turns * extent
            if n >= len(layout.replica):
                flat, weight = flat + digit * weight, weight * extent
        shape = [int(each) for each in self.tile.shape]
        indices = [flat // math.prod(shape[n + 1 :]) % shape[n] for n in range(len(shape))]
        pairs = [
            (at - axis.min, axis) for at, axis in zip(indices, self.region.region, strict=True)
        ]
        is_mine = [each == 0 for each in left.values()]
        is_inside = [tirx.all(offset >= 0, offset < axis.extent) for offset, axis in pairs]
        body = statement([offset for offset, _ in pairs], self.address(indices))
        body = tirx.IfThenElse(tirx.all(*is_mine, *is_inside), body, None)
        return tirx.For(turn, 0, turns, tirx.ForKind.SERIAL, body)


def copied_by_holders(call: Any, context: Any) -> Any:
    """A copy between registers and memory, one element at a time."""
    target, source = call.args[:2]
    is_load = target.source.scope() == "local"
    own, other = (Registers(target), source) if is_load else (Registers(source), target)

    def moved(offsets: list[Any], address: list[Any]) -> Any:
        long = [each for each, n in zip(offsets, lengths_of(own.region), strict=True) if n > 1]
        sides = [(own.flat, address), (other.source, placed_in(other, long))]
        (buffer, indices), read = sides if is_load else sides[::-1]
        return tirx.BufferStore(buffer, tirx.BufferLoad(*read), indices)

    return tirx.PrimFunc([], tirx.SeqStmt([own.declaration, own.each(context, moved)]))


def register_side(call: Any) -> Any:
    """Of a copy between registers and memory. None of any other."""
    sides = [each for each in call.args[:2] if each.source.scope() == "local"]
    return sides[0] if len(sides) == 1 else None


@once
def copy_by_threads_outside_region():
    """TIRx's copy to or from registers has every thread take part, even one with nothing in the region.

    Such a thread reads or writes beyond the other side's region.
    """

    import math
    from typing import Any

    import numpy as np

    ENTRY = "664aac"
    FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/vec_auto_reg.py", "_emit_reg")


    def leaves_threads_out(call: Any, context: Any) -> bool:
        side = register_side(call)
        if not is_spread(side) or not all(hasattr(axis.min, "value") for axis in side.region):
            return False
        copies = math.prod(int(each.extent) for each in side.source.layout.replica)
        callers = math.prod(int(each[0]) for each in context.intra.values())
        return np.unique(holders_of(side)).size * copies < callers


    @around("tvm.backend.cuda.tile_primitive.copy.vec_auto_reg:_emit_reg", when=leaves_threads_out)
    def by_its_holders(usual: Any, call: Any, context: Any) -> Any:
        return copied_by_holders(call, context)
