"""Follows a built library to each call of it, by whichever way the script gets there."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tvm
import tvm_ffi
import wrapt
from tvm import relax

from fuzz.tvm.scripts import tensors
from fuzz.tvm.scripts.calls import Calls
from fuzz.tvm.scripts.lineage import Lineage
from fuzz.tvm.scripts.subjects import Subject


class Libraries:
    def __init__(self, lineage: Lineage, calls: Calls) -> None:
        self._lineage, self._calls = lineage, calls
        # The library is kept too, so that no other gets its address.
        self._by_handle: dict[int, tuple[Any, list[Subject]]] = {}
        self._by_file: dict[Path, list[Subject]] = {}
        # A virtual machine's functions that have their arguments already.
        self._bound: dict[tuple[int, str], tuple[str, tuple[Any, ...]]] = {}

    def install(self) -> None:
        self._lineage.hook(relax.VirtualMachine, "__init__", self._machine_made)
        self._lineage.hook(tvm.runtime.Module, "export_library", self._exported)
        self._lineage.hook(tvm.runtime, "load_module", self._loaded)
        self._lineage.hook(tvm_ffi, "load_module", self._loaded)
        self._lineage.hook(tvm.runtime.Module, "time_evaluator", self._timer_made)
        wrapt.wrap_function_wrapper(tvm_ffi.Module, "get_function", self._function_taken)
        wrapt.wrap_function_wrapper(tvm.runtime, "empty", tensors.zeroed)

    def remember(self, built: Any, subjects: list[Subject]) -> None:
        library = library_of(built)
        self._by_handle[library.__chandle__()] = library, subjects

    def _subjects_of(self, built: Any) -> list[Subject]:
        return self._by_handle.get(library_of(built).__chandle__(), (None, []))[1]

    def _watched(self, library: Any, name: str, function: Callable[..., Any]) -> Any:
        subjects = self._subjects_of(library)
        aliases = ("main", "__tvm_ffi_main") * (len(subjects) == 1)
        chosen = [each for each in subjects if name in (each.symbol, *aliases)]
        return functools.partial(self._calls.by_script, chosen[0], function) if chosen else function

    def _function_taken(self, real: Any, library: Any, arguments: Any, options: Any) -> Any:
        function, name = real(*arguments, **options), next(iter(arguments), options.get("name"))
        if self._lineage.is_in_tvm:
            return function
        if saved := self._bound.get((library.__chandle__(), name)):
            name, given = saved
            return functools.partial(self._watched(library, name, lambda *_: function()), *given)
        return self._watched(library, name, function)

    def _machine_made(self, call: Callable[..., Any], given: dict[str, Any]) -> None:
        # The default allocator rounds sizes up and recycles memory, which would hide overruns.
        call(memory_cfg="naive")
        machine, inputs = given["self"], dict[str, tuple[Any, ...]]()
        self.remember(library := machine.module, self._subjects_of(given["rt_mod"]))
        set_input, invoke = machine._set_input, machine._invoke_stateful
        save = machine._save_function

        def input_set(name: str, *arguments: Any) -> None:
            inputs[name] = arguments
            set_input(name, *arguments)

        def invoked(name: str) -> None:
            def run(*_: Any) -> Any:
                invoke(name)
                return machine.get_outputs(name)

            self._watched(library, name, run)(*inputs.get(name, ()))

        def saved(name: str, saved_name: str, has_result: int, *arguments: Any) -> None:
            save(name, saved_name, 1, *arguments)
            self._bound[library.__chandle__(), saved_name] = name, arguments

        machine._set_input, machine._invoke_stateful = input_set, invoked
        machine._save_function = saved

    def _exported(self, call: Callable[..., Any], given: dict[str, Any]) -> Any:
        self._by_file[Path(given["file_name"]).resolve()] = self._subjects_of(given["self"])
        return call()

    def _loaded(self, call: Callable[..., Any], given: dict[str, Any]) -> Any:
        self.remember(library := call(), self._by_file.get(Path(given["path"]).resolve(), []))
        return library

    def _timer_made(self, call: Callable[..., Any], given: dict[str, Any]) -> Any:
        timer, library = call(), given["self"]

        def timed(*arguments: Any) -> Any:
            # Its own calls are made in C++, out of sight.
            library[given["func_name"]](*arguments)
            with self._lineage.in_tvm():
                return timer(*arguments)

        return timed


def library_of(built: Any) -> Any:
    return built.mod if isinstance(built, tvm.runtime.Executable) else built
