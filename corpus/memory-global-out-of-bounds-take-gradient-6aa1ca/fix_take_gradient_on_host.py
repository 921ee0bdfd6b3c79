import functools
import importlib.util
import sys
from collections import defaultdict
from collections.abc import Callable, Container
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any, TypeVar
import tvm

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
# TVM's own, so that a patch can still register its rule at any level above.
_RULE_LEVEL = 10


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


def around_rule(operator: str, rule: str, *, when: Callable[..., object]) -> Callable[[F], F]:
    """As `around`, for an operator's rule such as `FLegalize`. It need not have one yet."""

    def place(name: str, wrap: Function) -> None:
        op = tvm.ir.Op.get(operator)
        # A rule that returns its call leaves it as if there were none.
        usual = op.get_attr(rule) or (lambda *arguments: arguments[-1])
        op.reset_attr(rule)
        op.set_attr(rule, wrap(usual), _RULE_LEVEL)

    return _fix(place, functools.partial(_instead, when))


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


@once
def take_gradient_on_host():
    """The gradient of take is a loop with no threads, so it runs on the host with device pointers."""

    from typing import Any

    import tvm
    from tvm import relax

    ENTRY = "43eb98"
    FAULT = "python/tvm/relax/transform/legalize_ops/grad.py", "_grad_take_backward"


    def is_for_a_gpu(builder: Any, call: Any) -> bool:
        target = tvm.target.Target.current(allow_none=True)
        return target is not None and "gpu" in target.keys and call.args[2].ty.ndim == 1


    @around_rule("relax.grad.take_backward", "FLegalize", when=is_for_a_gpu)
    def as_a_scatter(legalize: Any, builder: Any, call: Any) -> Any:
        (gradient, data, indices), op = call.args, relax.op
        zeros = op.zeros_like(data)
        if call.attrs.axis is None:
            flat = op.scatter_elements(op.flatten(zeros), indices, gradient, 0, "add")
            return op.reshape(flat, data.ty.shape)
        axis = int(call.attrs.axis) % data.ty.ndim
        others = [n for n in range(data.ty.ndim) if n != axis]
        spread = op.broadcast_to(op.expand_dims(indices, others), gradient.ty.shape)
        return op.scatter_elements(zeros, spread, gradient, axis, "add")
