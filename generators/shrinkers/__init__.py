"""The shrinkers that serve several kinds of program. `triage/reduce` runs them."""

from collections.abc import Sequence

from generators.arithmetic import Undefined
from generators.case import Case, Shrinker, Shrinkers
from generators.shrinkers import builds, tensors


def usual(structure: Sequence[Shrinker], details: Sequence[Shrinker] = ()) -> Shrinkers:
    """A kind's own shrinkers, then those for the build and the inputs."""
    return Shrinkers(
        (*structure, *builds.OPTIONS), (*details, *tensors.TYPES, *tensors.DATA), is_defined
    )


def is_defined(case: Case) -> bool:
    # A symbol that fits only because it is 1 makes a program that Relax cannot type.
    sizes = {s: n + 2 for t in case.inputs for s, n in zip(t.symbols, t.shape, strict=False) if s}
    try:
        case.but(reruns=(*case.reruns, *({s: size} for s, size in sizes.items()))).output_types()
    except Undefined:
        return False
    opset = case.build.opset
    return opset is None or case.program.onnx_model(case.inputs, opset) is not None
