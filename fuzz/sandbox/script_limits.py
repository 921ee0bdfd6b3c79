"""Checks the launch limits of a script's program at a large size of each symbol."""

import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import tvm

from fuzz.devices.sim import SimDevice
from fuzz.tvm.scripts.calls import call_library
from fuzz.tvm.scripts.inputs import Choice
from fuzz.tvm.scripts.signature import Signature
from fuzz.tvm.scripts.subjects import Subject
from fuzz.tvm.scripts.tensors import allocate, arguments_of
from generators import dtypes
from generators.case import Case
from generators.inputs import LARGE_EXTENT, MAX_DRY_BYTES
from oracles.simulator.faults import Fault


def large_sizes(
    signature: Signature, first: Choice, names: Collection[str]
) -> Iterator[dict[str, int]]:
    """For each name the largest size within its declared bound, with the others as they were."""

    def is_possible(sizes: dict[str, int]) -> bool:
        pairs = zip(signature.parameters, signature.shapes(sizes, first.extent), strict=True)
        held = (
            math.prod(s) * dtypes.numpy_dtype(p.dtype).itemsize
            for p, s in pairs
            if p.kind == "tensor"
        )
        return max(held, default=0) <= MAX_DRY_BYTES

    for name in names:
        halves = (LARGE_EXTENT >> n for n in range(LARGE_EXTENT.bit_length()))
        ladder = (signature.within_bounds(name, size) for size in halves)
        larger = (first.sizes | {name: size} for size in ladder if size > first.sizes[name])
        if sizes := next(filter(is_possible, larger), None):
            yield sizes


def dry_case(case: Case, signature: Signature, first: Choice, sizes: dict[str, int]) -> Case:
    """So that reduction and a reproducer meet the limit too. An extent such as 2*n is a symbol."""
    inputs, extents = [], dict[str, int]()
    shapes = signature.shapes(sizes, first.extent)
    for tensor, parameter, shape in zip(case.inputs, signature.parameters, shapes, strict=True):
        declared = parameter.declared if parameter.kind == "tensor" else ()
        symbols = [each if isinstance(each, str) and each != "None" else None for each in declared]
        extents |= {symbol: n for symbol, n in zip(symbols, shape, strict=False) if symbol}
        inputs.append(tensor.but(symbols=tuple(symbols)) if any(symbols) else tensor)
    return case.but(inputs=tuple(inputs), dry_runs=(extents,))


def run_dry(
    device: SimDevice, subject: Subject, first: Choice, sizes: dict[str, int]
) -> Fault | bool:
    """The first launch that a card would refuse, or whether all were checked."""
    signature, values = subject.signature, list[Any]()
    shapes = signature.shapes(sizes, first.extent)
    with device.dry() as gpu:
        for parameter, shape, array in zip(signature.parameters, shapes, first.arrays, strict=True):
            if parameter.kind == "tensor":
                values.append(allocate(shape, parameter.dtype, tvm.cuda()))
            else:
                values.append(
                    np.array(
                        shape if parameter.kind == "shape" else sizes.get(parameter.name, array)
                    )
                )
        try:
            call_library(subject, arguments_of(signature.layout, values, tvm.cuda()))
        except Exception:  # It refuses these sizes, or its host code needs what a kernel computes.
            if device.error is None:
                return False
        finally:
            values.clear()
        return not gpu.is_absurd and (gpu.fault or device.error is None)
