"""Follows where each of a script's modules comes from: an importer, a schedule and passes."""

import ast
import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tvm
import tvm_ffi
import wrapt
from tvm import relax, s_tir, tirx
from tvm.s_tir import dlight

from fuzz.tvm.scripts import importers
from fuzz.tvm.scripts.importers import Imported
from generators import emit

# Where TVM's passes are made, as a case's own lines name them.
_HOMES = {
    "relax.transform": relax.transform,
    "relax.backend": relax.backend,
    "s_tir.transform": s_tir.transform,
    "tirx.transform": tirx.transform,
}
_PIPELINES = ("get_pipeline", "get_default_pipeline")
# They keep a function's signature, and are meant to change its values.
_CHANGE_MEANING = ("AlterOpImpl", "DecomposeOpsForTraining", "FastMath", "ToMixedPrecision")


class Past(NamedTuple):
    """A module means what `original` does. The steps are Python that leads from that to it."""

    original: Any
    schedule: tuple[str, ...] = ()
    passes: tuple[str, ...] = ()
    imported: Imported | None = None


class Lineage:
    def __init__(self, config: dict[str, Any], on_return: Callable[[], None]) -> None:
        """`config` is added to the `PassContext` of each of the script's steps."""
        self._config, self._on_return = config, on_return
        # Whether TVM is at work. What it does by itself is no step of the script's.
        self.is_in_tvm = False
        # The last error that has come out of an importer, a pass or a compile.
        self.failure: BaseException | None = None
        self._results: list[tuple[Any, Past]] = []
        self._schedules: list[tuple[Any, Past]] = []
        self._spellings: dict[int, tuple[Any, str]] = {}

    def install(self) -> None:
        self.hook(tvm.transform.Pass, "__call__", self._pass_applied)
        self.hook(s_tir.Schedule, "__init__", self._schedule_made)
        self.hook(relax.frontend, "detach_params", self._weights_detached)
        for path, home in _HOMES.items():
            for name, _ in inspect.getmembers(home, inspect.isfunction):
                if name[0].isupper():
                    self._spell_results(home, path, name)
        wrapt.wrap_function_wrapper(dlight.ApplyDefaultSchedule, "__init__", self._rules_chosen)
        for name in _PIPELINES:
            self._spell_results(relax, "relax", name)
        for package, functions in importers.BY_PACKAGE.items():
            wrapt.register_post_import_hook(functools.partial(self._follow, functions), package)
        translator = "tvm.relax.frontend.torch.exported_program_translator"
        wrapt.register_post_import_hook(importers.watch_conversions, translator)

    def hook(self, owner: Any, name: str, act: Callable[..., Any]) -> None:
        """`act` gets the real call, to make with any changes, and the arguments by name."""

        def wrapper(real: Any, instance: Any, arguments: Any, options: Any) -> Any:
            if self.is_in_tvm:
                return real(*arguments, **options)
            try:
                bound = inspect.signature(real).bind(*arguments, **options)
            except TypeError:  # It says so best itself.
                return real(*arguments, **options)
            bound.apply_defaults()
            given = bound.arguments | {"self": instance}

            def call(**changes: Any) -> Any:
                bound.arguments.update(changes)
                return real(*bound.args, **bound.kwargs)

            with self.in_tvm(), _configured(self._config):
                return act(call, given)

        if hasattr(owner, name):
            wrapt.wrap_function_wrapper(owner, name, wrapper)

    @contextlib.contextmanager
    def in_tvm(self) -> Iterator[None]:
        was_in_tvm, self.is_in_tvm = self.is_in_tvm, True
        try:
            yield
        except Exception as error:
            self.failure = error
            raise
        finally:
            self.is_in_tvm = was_in_tvm
            if not was_in_tvm:
                self._on_return()

    @contextlib.contextmanager
    def apart(self) -> Iterator[None]:
        """The modules that are made inside it are forgotten afterwards."""
        kept = [*self._results], [*self._schedules]
        yield
        self._results, self._schedules = kept

    def of(self, mod: Any) -> Past:
        for schedule, past in reversed(self._schedules):
            if schedule.trace is not None and are_same(schedule.mod, mod):
                lines = tuple(map(str, schedule.trace.as_python()))
                return Past(past.original, lines, imported=past.imported)
        for result, earlier in self._results[::-1]:
            if are_same(result, mod):
                return earlier
        return Past(mod.clone())

    def latest(self) -> list[Any]:
        """The last that a pass or an importer has made, and the last schedule."""
        return [each for made in (self._results, self._schedules) for each, _ in made[-1:]]

    def spelling(self, step: Any) -> str | None:
        """Python for a pass. None unless it is all TVM's own."""
        words = self._words(step)
        return None if words is None or _UNSPELLED in words else words

    def _words(self, step: Any) -> str | None:
        """None unless TVM answers for what it means, though the script may have given it parts."""
        if step.__chandle__() in self._spellings:
            return self._spellings[step.__chandle__()][1]
        if not isinstance(step, tvm.transform.Sequential):
            return None
        inner = [self._words(each) for each in step.passes]
        is_known = None not in inner
        return f"tvm.transform.Sequential([{', '.join(map(str, inner))}])" if is_known else None

    def _spell_results(self, home: Any, path: str, name: str) -> None:
        def wrapper(real: Any, instance: Any, arguments: Any, options: Any) -> Any:
            made = real(*arguments, **options)
            given = [*map(_literal, arguments), *(f"{k}={_literal(v)}" for k, v in options.items())]
            call = f"{path}.{name}({', '.join(given)})"
            if isinstance(made, tvm.transform.Pass) and (
                _UNSPELLED not in call or name == "LegalizeOps"
            ):
                self._spellings[made.__chandle__()] = made, call
            return made

        wrapt.wrap_function_wrapper(home, name, wrapper)

    def _rules_chosen(self, real: Any, made: Any, rules: Any, options: Any) -> None:
        real(*rules, **options)
        names = [type(rule).__name__ for rule in rules]
        is_tvms = all(
            getattr(dlight.gpu, type(rule).__name__, None) is type(rule) for rule in rules
        )
        self._spellings[made.__chandle__()] = made, emit.dlight(*names) if is_tvms else _UNSPELLED

    def _pass_applied(self, call: Callable[[], Any], given: dict[str, Any]) -> Any:
        if not isinstance(mod := given["mod"], tvm.IRModule):
            return call()
        past, before, step = self.of(mod), _signatures(mod), self._words(given["self"])
        result = call()
        after = _signatures(result)
        is_kept = all(before[name] == after[name] for name in before.keys() & after.keys())
        if step and is_kept and not any(name in step for name in _CHANGE_MEANING):
            past = past._replace(passes=(*past.passes, step))
        else:
            past = Past(result.clone())
        self._results.append((result.clone(), past))
        return result

    def _schedule_made(self, call: Callable[[], Any], given: dict[str, Any]) -> None:
        call()
        mod = given["self"].mod.clone()
        self._schedules.append((given["self"], Past(mod, imported=self.of(mod).imported)))

    def _weights_detached(self, call: Callable[[], Any], given: dict[str, Any]) -> Any:
        mod, weights = call()
        self._results.append(
            (mod.clone(), Past(mod.clone(), imported=self.of(given["mod"]).imported))
        )
        return mod, weights

    def _follow(self, functions: dict[str, importers.Describe], package: Any) -> None:
        def imported(describe: importers.Describe, call: Any, given: dict[str, Any]) -> Any:
            mod = call()
            self._results.append((mod.clone(), Past(mod.clone(), imported=describe(given, mod))))
            return mod

        for name, describe in functions.items():
            self.hook(package, name, functools.partial(imported, describe))


def _configured(config: dict[str, Any]) -> Any:
    if not config:
        return contextlib.nullcontext()
    now = tvm.transform.PassContext.current()
    passes = [*now.required_pass], [*now.disabled_pass]
    return tvm.transform.PassContext(
        now.opt_level, *passes, [*now.instruments], {**now.config, **config}
    )


def are_same(first: Any, second: Any) -> bool:
    """A function that was taken out of its module counts as the module."""
    functions = [[*mod.functions.values()] for mod in (first, second)]
    if all(len(each) == 1 for each in functions):
        first, second = (each[0].without_attr("global_symbol") for each in functions)
        return bool(tvm_ffi.structural_equal(first, second))
    return are_equal(first, second)


def are_equal(first: Any, second: Any) -> bool:
    """But for the libraries that they carry, which TVM cannot compare."""
    return bool(
        tvm_ffi.structural_equal(*(m.without_attr("external_mods") for m in (first, second)))
    )


def _signatures(mod: Any) -> dict[str, list[str]]:
    return {
        var.name_hint: [str(getattr(each, "ty", "")) for each in getattr(function, "params", ())]
        for var, function in mod.functions_items()
    }


_UNSPELLED = "<no literal>"


def _literal(value: Any) -> str:
    if isinstance(value, tvm.target.Target):
        return "target"
    with contextlib.suppress(ValueError, SyntaxError):
        ast.literal_eval(repr(value))
        return repr(value)
    return _UNSPELLED
