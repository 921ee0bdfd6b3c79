"""Runs that are too long for the simulator: on a sample of the blocks, or with no kernel at all."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fuzz.devices.sim import SimDevice
from generators.case import Case
from generators.inputs import Input
from oracles.simulator.faults import Fault, Unmodelled
from oracles.simulator.gpu import Gpu
from triage.classify.tracebacks import Raised


class SampledRuns:
    """Stands in for a case's `run`. Its outputs are masked where a skipped block has a say."""

    def __init__(self, gpu: Gpu, namespace: dict[str, Any], budgets: int) -> None:
        self._gpu, self._namespace, self._budgets = gpu, namespace, budgets
        self._download: Callable[[Any], np.ndarray] = namespace["download"]
        self._run = self._skipped = 0

    def __call__(self, arrays: Sequence[np.ndarray], results: object) -> list[np.ndarray]:
        self._gpu.renew(may_sample=True, budgets=self._budgets)
        try:
            with _replacing(self._namespace, download=self._masked):
                return list(self._namespace["run"](arrays, results))
        finally:
            self._run += self._gpu.blocks_run
            self._skipped += self._gpu.blocks_skipped

    @property
    def remark(self) -> str:
        """For the verdict. Empty if every block has run."""
        blocks = f"{self._run} of the {self._run + self._skipped} blocks"
        return f"a sample was run: {blocks} of its longest launches" * bool(self._skipped)

    def _masked(self, tensor: Any) -> np.ndarray:
        if not self._gpu.blocks_skipped:
            return self._download(tensor)
        # However the elements are packed, those that are unknown change with the filler.
        self._gpu.filler = 0x00
        low = self._download(tensor)
        self._gpu.filler = 0xFF
        high = self._download(tensor)
        self._gpu.filler = None
        bits = f"u{low.itemsize}"
        return np.ma.MaskedArray(low, low.view(bits) != high.view(bits))


def is_unknown(output: np.ndarray) -> bool:
    return bool(output.size and np.ma.getmaskarray(output).all())


def run_dry(
    device: SimDevice, namespace: dict[str, Any], case: Case, sizes: Mapping[str, int]
) -> Fault | bool:
    """The first launch that a card would refuse at these sizes, or whether all were checked.

    There is no fault at sizes that the program itself refuses, or that no card has room for.
    """
    upload, allocate = namespace["upload"], namespace["allocate"]

    def passed(value: Input | np.ndarray) -> Any:
        if isinstance(value, Input):
            return allocate(value.shape_at(sizes), value.dtype)
        return upload(value)

    inputs = [tensor for tensor in case.inputs if not tensor.constant]
    arrays = [t if any(t.symbols) else t.array() for t in inputs]
    with device.dry() as gpu, _replacing(namespace, upload=passed, download=lambda tensor: None):
        try:
            namespace["run"](arrays, ())
        except Exception as error:  # TVM's checks of shapes raise several classes.
            if not isinstance(device.error, Fault | Unmodelled):
                if device.error or Raised.of(error).raised_by == "ours":
                    raise device.error or error from None
                return False
        return not gpu.is_absurd and (gpu.fault or device.error is None)


@contextlib.contextmanager
def _replacing(namespace: dict[str, Any], **functions: Any) -> Iterator[None]:
    before = {name: namespace[name] for name in functions}
    namespace.update(functions)
    try:
        yield
    finally:
        namespace.update(before)
