"""What an IR module means, at any point of the pipeline.

It works in numpy, with none of TVM's arithmetic, and raises `Unmodelled` or `OutOfSteps` where
it cannot say.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from generators.case import Calling
from generators.handling import Layout, arranged
from oracles.interpreter.ir import NotMirrored as NotMirrored
from oracles.interpreter.machine import Machine
from oracles.interpreter.memory import Buffer
from oracles.interpreter.relax import Observer, RelaxFunction, Shape
from oracles.interpreter.statements import call as call
from oracles.interpreter.values import Val
from oracles.simulator.faults import Unmodelled as Unmodelled


class Output(NamedTuple):
    array: np.ndarray
    # The elements that come from memory which nothing wrote. One that was overwritten counts too,
    # since any later pass may change which store is the last.
    undefined: np.ndarray


_ARGUMENTS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("tensor", "vectors"), lambda array: Buffer.of(array, on_device=True)),
    "scalar": lambda array: Val.of(array, array.dtype),
    "shape": lambda array: Shape(array.tolist()),
    "tuple": tuple,
}


def interpret(
    machine: Machine,
    calling: Calling,
    arrays: Sequence[np.ndarray],
    results: Sequence[tuple[tuple[int, ...], str]] = (),
    observer: Observer | None = None,
    layout: Layout | None = None,
) -> list[Output]:
    """Runs `main`. `results` are the shapes and dtypes of the outputs that a kernel is given."""
    arguments = arranged(layout, arrays, _ARGUMENTS)
    outputs = [Buffer.new(*result, on_device=True) for result in results if calling == "kernel"]
    return run_main(machine, arguments + outputs, observer)[
        len(arguments) * (calling == "kernel") :
    ]


def run_main(
    machine: Machine, arguments: Sequence[Any], observer: Observer | None = None
) -> list[Output]:
    """What a Relax function returns, or all the buffers that a PrimFunc was given."""
    buffers = [each for each in arguments if isinstance(each, Buffer)]
    try:
        with np.errstate(all="ignore"):
            result = RelaxFunction(machine, "main", observer).called("main", arguments)
        return list(_flat(buffers if machine.functions["main"].tag == "PrimFunc" else result))
    except Unmodelled:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # People write IR in more forms than TVM's own passes do.
        raise Unmodelled(f"this form of IR ({error!r})") from error


def _flat(result: Any) -> Iterator[Output]:
    if isinstance(result, Buffer):
        array, unwritten = result.contents()
        yield Output(array, unwritten | result.spoiled())
    elif isinstance(result, Val | Shape):
        array = result.array.reshape(()) if isinstance(result, Val) else np.array(result, "int64")
        yield Output(array, np.zeros(array.shape, bool))
    else:
        for part in result:
            yield from _flat(part)
