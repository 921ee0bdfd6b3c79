"""Records what goes into each call of a compiled function, and what comes out."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm
from tvm import relax

from fuzz.tvm.scripts import tensors
from fuzz.tvm.scripts.lineage import Lineage
from fuzz.tvm.scripts.signature import CannotFeed
from fuzz.tvm.scripts.subjects import UNBOUND, Seen, Subject, Witness, script_lines
from oracles.outcome import Outcome

_UNREADABLE = "tvm-fuzz cannot read the arguments of this call"
_OVERLAP = "its arguments share memory, and its values depend on that"


class Calls:
    def __init__(
        self, lineage: Lineage, witness: Witness, spoiled: tuple[str, int, int] | None
    ) -> None:
        """`spoiled` is a program, one of its results, and the half of that to make wrong."""
        self._lineage, self._witness, self._spoiled = lineage, witness, spoiled
        self.forget()

    def forget(self) -> None:
        self.has_called = False
        # An error that a call with the wrong arguments has raised.
        self.misuse: BaseException | None = None
        # Equal arrays are one object, so weights are kept once and a repeat is known by its ids.
        self._arrays: dict[tuple[Any, ...], np.ndarray] = {}
        self._announced: set[tuple[Any, ...]] = set()
        self._recorded: set[tuple[Any, ...]] = set()
        self._results: dict[tuple[Any, ...], tuple[int, list[np.ndarray]]] = {}

    def by_script(self, subject: Subject, function: Callable[..., Any], *arguments: Any) -> Any:
        self.has_called = True
        if subject.obstacle == UNBOUND:
            # TVM would let the host follow the device's pointers.
            self.misuse = ValueError(f"{subject.function} is built for CUDA, but {UNBOUND}")
            raise self.misuse
        subject.call_count += 1
        is_readable = all(map(tensors.is_written, tensors.leaves(arguments)))
        arrays, is_misuse = self._read(subject, arguments) if is_readable else (None, False)
        if (given := (subject, *map(id, arrays or ()))) not in self._announced:
            self._announced.add(given)
            self._witness.announce(subject, arrays)
        buffers = _results(subject, arguments, None) * is_readable
        before = subject.signature.tensors(arrays) if arrays else [*map(tensors.download, buffers)]
        apart = self.by_us(subject, arrays).got if arrays and tensors.overlap(buffers) else None
        seen = Seen(arrays, [], subject.call_count, script_lines())
        self._witness.begin(subject)
        try:
            with self._lineage.in_tvm():
                returned = function(*arguments)
        except Exception as error:
            self.misuse = error if is_misuse else None
            if not is_misuse and (failure := self._witness.failure(subject, error, "run")):
                self._record(subject, seen._replace(got=failure, error=error))
            raise
        results = _results(subject, arguments, returned) * is_readable
        seen = seen._replace(got=self._got(subject, results), checks=self._witness.checks())
        if isinstance(seen.got, list):
            seen = self._with_result(subject, seen, results, before)
        if isinstance(seen.got, list) and arrays is None:
            seen = seen._replace(got=Outcome(verdict="inconclusive", message=_UNREADABLE))
        if isinstance(seen.got, list) and apart is not None:
            seen = seen._replace(got=_as_if_apart(before, seen.got, apart))
        self._record(subject, seen)
        return returned

    def by_us(self, subject: Subject, arrays: list[np.ndarray]) -> Seen:
        """Calls the library that the script's process has built."""
        device, layout = _device(subject), subject.signature.layout
        self._witness.begin(subject)
        arguments = tensors.arguments_of(layout, arrays, device)
        try:
            with self._lineage.in_tvm():
                returned = call_library(subject, arguments)
        except Exception as error:
            return Seen(arrays, self._witness.failure(subject, error, "run") or [])
        got = self._got(subject, _results(subject, arguments, returned))
        return Seen(arrays, got, checks=self._witness.checks())

    def _read(self, subject: Subject, arguments: Sequence[Any]) -> tuple[Any, bool]:
        """The arguments as arrays, if they can be, and whether the function takes no such ones."""
        try:
            arrays = subject.signature.read(arguments)
        except CannotFeed:
            return None, False
        if arrays is None:
            return None, True
        wanted = _device(subject).dlpack_device_type()
        given = filter(tensors.is_tensor, tensors.leaves(arguments))
        is_misplaced = any(each.device.dlpack_device_type() != wanted for each in given)
        return [*map(self._kept, arrays)], is_misplaced

    def _got(self, subject: Subject, results: Sequence[Any]) -> list[np.ndarray] | Outcome:
        arrays, error = [], None
        try:
            arrays = [self._kept(tensors.download(each)) for each in results]
        except Exception as raised:  # The simulator refuses to hand over what nothing has written.
            error = raised
        if failure := self._witness.failure(subject, error, "run"):
            # The script has not met it, and may go on.
            self._witness.begin(subject)
        return failure or arrays

    def _kept(self, array: np.ndarray) -> np.ndarray:
        digest = hashlib.blake2b(array.tobytes()).digest()
        return self._arrays.setdefault((array.shape, array.dtype, digest), array)

    def _with_result(
        self, subject: Subject, seen: Seen, results: Sequence[Any], before: Sequence[np.ndarray]
    ) -> Seen:
        assert isinstance(seen.got, list)
        # A kernel's inputs are among its results, and what its outputs held before does not count.
        key = (subject, *map(id, [*seen.got, *(() if subject.is_kernel else seen.arrays or ())]))
        if key not in self._results:
            changed = map(tensors.differences, seen.got, before)
            whole = (np.broadcast_to(True, each.shape) for each in seen.got)
            self._results[key] = seen.number, [*(changed if subject.is_kernel else whole)]
        number, written = self._results[key]
        if self._spoiled and self._spoiled[:2] == (subject.name, number):
            for leaf, mask in zip(results, written, strict=True):
                if tensors.is_tensor(leaf):
                    tensors.spoil(leaf, mask, self._spoiled[2])
        return seen._replace(result=number, written=sum(map(np.count_nonzero, written)))

    def _record(self, subject: Subject, seen: Seen) -> None:
        got = map(id, seen.got) if isinstance(seen.got, list) else [str(seen.got), seen.result]
        if (key := (subject, *map(id, seen.arrays or ()), *got)) not in self._recorded:
            self._recorded.add(key)
            subject.calls.append(seen)


def call_library(subject: Subject, arguments: Sequence[Any]) -> Any:
    owner = tvm.runtime.Executable(subject.library)
    if not subject.is_kernel:
        owner = relax.VirtualMachine(owner, _device(subject), memory_cfg="naive")
    return owner[subject.symbol](*arguments)


def _device(subject: Subject) -> Any:
    return tvm.cpu() if subject.handling.llvm else tvm.cuda()


def _results(subject: Subject, arguments: Sequence[Any], returned: Any) -> list[Any]:
    if subject.is_kernel:
        return [*filter(tensors.is_tensor, tensors.leaves(arguments))]
    return [*tensors.leaves(returned)]


def _as_if_apart(
    before: Sequence[np.ndarray], got: Sequence[np.ndarray], apart: list[np.ndarray] | Outcome
) -> list[np.ndarray] | Outcome:
    """No reference knows that two buffers are one. So a call on copies stands for it, if it can."""
    if isinstance(apart, Outcome):
        return apart
    is_alike = not any(
        (tensors.differences(alone, old) & tensors.differences(alone, new)).any()
        for old, new, alone in zip(before, got, apart, strict=True)
    )
    return apart if is_alike else Outcome(verdict="inconclusive", message=_OVERLAP)
