"""Parts of a case that fail by themselves. Where `exp` is broken, so is all that contains it."""

from collections.abc import Container, Iterator

from generators.build import Build
from generators.case import Case
from generators.inputs import Fill, Input
from generators.ops import OPS
from generators.programs.graph import Graph
from generators.programs.graph.basic_operators import BASIC_OPERATORS
from generators.programs.graph.nodes import Node
from oracles.outcome import Judge, Outcome, Setup


def plain_cases(present: Container[str], arch: str) -> Iterator[Case]:
    """Each of these basic operators alone, on ordinary numbers."""
    for op, basic in BASIC_OPERATORS.items():
        for pipeline, shape in basic.shapes.items() if op in present else ():
            inputs = tuple(
                Input(name=f"x{n}", shape=shape, dtype="float32", data=_ordinary(seed=n))
                for n in range(len(OPS[op].operands))
            )
            operands = tuple(tensor.name for tensor in inputs)
            node = Node(op=op, operands=operands, results=("y",), attrs=basic.attrs)
            program = Graph(nodes=(node,), outputs=node.results)
            yield Case(program=program, inputs=inputs, build=Build(arch=arch, pipeline=pipeline))


def _ordinary(seed: int) -> Fill:
    return Fill(mode="real", seed=seed, low=1, high=4)


# Those that have passed, so that they are tried once in a night and not for every failure.
_SOUND: set[tuple[Setup, str]] = set()


def broken_basic_operator(
    case: Case, failure: Outcome, setup: Setup, judge: Judge
) -> tuple[Case, Outcome] | None:
    """A part of the failing kernels that fails by itself, in whatever silent way."""
    for plain in plain_cases(failure.basic_operators, case.build.arch):
        key = setup, plain.model_dump_json()
        if key not in _SOUND:
            outcome = judge(plain, setup)
            if outcome.symptom and outcome.symptom.silent:
                return plain, outcome
            if outcome.verdict == "pass":
                _SOUND.add(key)
    return None


def mistyped_part(case: Case, setup: Setup, judge: Judge) -> tuple[Case, Outcome] | None:
    """The operator whose wrong dtype or shape the next one has tripped over."""
    # Inferred types are checked only where Relax is written directly.
    direct = [case.built_with(opset=None)] * (case.build.opset is not None)
    for part in (*direct, *case.program.typed_parts(case)):
        outcome = judge(part, setup)
        is_inferred = outcome.symptom and outcome.symptom.is_of_an_inferred_type
        if (is_inferred and part in direct) or (
            outcome.mismatch and outcome.mismatch.what in ("dtype", "shape")
        ):
            return part, outcome
    return None
