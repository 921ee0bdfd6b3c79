"""A case: a program, its inputs, and how to build it."""

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, SerializeAsAny, model_validator
from typing_extensions import TypeVar

from generators.arithmetic import Arithmetic, Value
from generators.build import Build
from generators.frozen import Frozen
from generators.handling import Handling
from generators.inputs import Fill, Input, sizes_of

if TYPE_CHECKING:
    import onnx

Feed = dict[str, np.ndarray]
# What `main` is: a Relax function that returns its outputs, a scheduled PrimFunc that takes them
# after its inputs, or a PrimFunc whose outputs are its arguments after the call. A whole script
# has no `main`: it does its own building and running. An analysis builds nothing: its source
# defines `run`, which asks TVM about its expressions.
Calling = Literal["relax", "kernel", "in-place", "script", "analysis"]
# Yields simpler cases, boldest first, and never runs TVM.
Shrinker = Callable[["Case[Any]"], Iterator["Case"]]
NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?\b"
_FIRST_WITH_A_VARIANT = 90
_OPERATORS_IN_A_PART, _BUDGETS_OF_A_PART = 8, 4


class Shrinkers(NamedTuple):
    # They come first, and are enough to match a bug that a fix or a witness explains.
    structure: Sequence[Shrinker]
    details: Sequence[Shrinker]
    # Whether what they propose is worth a run of TVM.
    is_valid: Callable[["Case"], bool]


class Program(Frozen, ABC):
    """A kind of program. It must give the abstract methods; the rest have defaults."""

    # Its key in `KINDS`.
    type: str
    # Who judges its outputs: a key of `oracles.reference.ORACLES`.
    oracle: ClassVar[str] = "numpy"
    # It is made of operators that TVM itself legalises, fuses and schedules.
    is_operator_graph: ClassVar[bool] = False
    is_onnx: ClassVar[bool] = False
    # It holds Python, which can do anything.
    is_code: ClassVar[bool] = False
    # Only running it tells whether it is valid. A failure then counts if its oracle accepts it,
    # and the other failures that its reduction meets are not followed up.
    may_be_invalid: ClassVar[bool] = False
    # The extra of tvm-fuzz that it needs, which is named after its package.
    extra: ClassVar[str] = ""

    @abstractmethod
    def source(self, inputs: Sequence[Input], build: Build) -> str:
        """Python that defines the IRModule `mod`, whose `main` takes the non-constant inputs.

        It runs after `generators.emit.IMPORTS`, with `target` defined and the values of the
        constant inputs in the dict `constants`. A failed `assert` in it reports that TVM gave a
        wrong result; any other exception that its own lines raise is a harness error.
        """

    @abstractmethod
    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        """The outputs, or none if its oracle is not numpy. Raises `Undefined`."""

    @abstractmethod
    def describe(self, inputs: Sequence[Input]) -> str:
        """One line for a title, such as `negative(float32[4, 0])`."""

    @abstractmethod
    def operators(self) -> tuple[str, ...]:
        """The name of each operator, buffer or schedule step: what reduction counts."""

    @abstractmethod
    def shrinkers(self, case: "Case") -> Shrinkers:
        """How to reduce `case`. `generators.shrinkers.usual` adds what suits most kinds."""

    @property
    def calling(self) -> Calling:
        return "relax"

    @property
    def handling(self) -> Handling:
        return Handling()

    @property
    def is_portable(self) -> bool:
        """Whether llvm and every pipeline can build it: it binds no thread and names no device."""
        return self.is_operator_graph

    @property
    def lack(self) -> str:
        """What keeps it from running here."""
        is_missing = self.extra and not find_spec(self.extra)
        return f"it needs the `{self.extra}` extra" if is_missing else ""

    @property
    def least_arch(self) -> int:
        """The oldest compute capability that has its instructions, such as 80."""
        return 0

    def aim_names(self) -> set[str]:
        """Of the operators, steps and passes in it that a run can aim at."""
        return {*self.operators(), *self.handling.pass_names}

    def part_of_origin(self) -> str:
        """What to name within the importer or library that made it, if that step is wrong."""
        return ""

    def reference_source(self) -> str:
        """Python that defines `wanted` from `inputs`, if a reproducer should ask a library."""
        return ""

    def onnx_model(self, inputs: Sequence[Input], opset: int | None) -> "onnx.ModelProto | None":
        """The same program in ONNX, at `opset` or any that fits; None if there is none."""
        return None

    def type_checks(self, inputs: Sequence[Input]) -> str:
        """Python that asserts the types which TVM inferred, even if `source` failed half way."""
        return ""

    def original_text(self) -> str:
        """What its author wrote, for reports to show in place of `source`."""
        return ""

    def conversions(self) -> list[str]:
        """The dtypes that it converts values to."""
        return []

    def size(self) -> int:
        """What its own shrinkers lessen, other than its operators and the size of its numbers."""
        return len(re.findall(rf"{NUMBER}|\w+", self.model_dump_json(exclude_defaults=True)))

    def traits(self) -> set[str]:
        """What tells one bug from another in the same step, once it is reduced."""
        return set(self.operators())


KINDS: dict[str, type[Program]] = {}
P = TypeVar("P", bound=Program, default=Program, covariant=True)


def _of_its_kind(program: Any) -> Any:
    if isinstance(program, Program):
        return program
    name = program.get("type") if isinstance(program, dict) else None
    if str(name) not in KINDS:
        raise ValueError(f"unknown type {name!r} (known: {', '.join(KINDS)})")
    return KINDS[str(name)].model_validate(program)


class Case(Frozen, Generic[P]):
    program: Annotated[SerializeAsAny[P], BeforeValidator(_of_its_kind)]
    inputs: tuple[Input, ...]
    build: Build = Build()
    # Further runs of the one build, each with these sizes for the inputs' symbols.
    reruns: tuple[dict[str, NonNegativeInt], ...] = ()
    # The rest are stored only where they are given, so that other cases keep their names.
    # Runs after those, each with other values in some inputs, by name.
    refills: tuple[dict[str, Fill], ...] = Field(default=(), exclude_if=operator.not_)
    # Sizes at which only the limits of its launches are checked, and no kernel runs.
    dry_runs: tuple[dict[str, NonNegativeInt], ...] = Field(default=(), exclude_if=operator.not_)
    # A launch that is too long for the simulator runs a sample of its blocks.
    may_sample: bool = Field(default=False, exclude_if=operator.not_)
    # What the user calls each symbol, if they were renamed.
    labels: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)

    @model_validator(mode="after")
    def _has_distinct_inputs(self) -> Self:
        if len({tensor.name for tensor in self.inputs}) != len(self.inputs):
            raise ValueError("two inputs have the same name")
        return self

    @property
    def budgets(self) -> int:
        """Of the simulator's, for each run. Nothing can stand in for a part of a model."""
        is_a_part = self.may_sample and len(self.program.operators()) <= _OPERATORS_IN_A_PART
        return _BUDGETS_OF_A_PART if is_a_part else 1

    @property
    def uses_importer(self) -> bool:
        return self.program.is_onnx or self.build.opset is not None

    def is_same_program(self, other: "Case") -> bool:
        """At most their values and their builds differ."""
        types = ([t.model_dump(exclude={"data"}) for t in each.inputs] for each in (self, other))
        return self.program == other.program and operator.eq(*types)

    def built_with(self, **options: object) -> Self:
        return self.but(build=self.build.but(**options))

    def for_at_least(self, arch: str) -> Self:
        """Built for that architecture, or for the one that its instructions need."""
        case = self.built_with(arch=arch)
        return self.built_with(arch=case.needed_arch) if case.needed_arch else case

    @property
    def needed_arch(self) -> str:
        """Empty if its own will do. From Hopper on, a generation has instructions of its own."""
        least = self.program.least_arch
        if least >= _FIRST_WITH_A_VARIANT:
            return f"sm_{least}a" * (self.build.arch != f"sm_{least}a")
        return f"sm_{least}" * (self.build.capability < least)

    def edited(self, **changes: object) -> Self:
        """With these fields of its program changed."""
        return self.but(program=self.program.but(**changes))

    def at(self, sizes: Mapping[str, int]) -> Self:
        """With one run only, at these sizes."""
        inputs = (
            Input.of(t.name, t.resized(sizes), constant=t.constant, symbols=t.symbols)
            for t in self.inputs
        )
        return self.but(inputs=tuple(inputs), reruns=(), refills=(), dry_runs=())

    def refilled(self, fills: Mapping[str, Fill]) -> Self:
        """With one run only, on these values."""
        inputs = (t if t.constant else t.but(data=fills.get(t.name, t.data)) for t in self.inputs)
        return self.but(inputs=tuple(inputs), reruns=(), refills=(), dry_runs=())

    @property
    def sizes_of_runs(self) -> list[Mapping[str, int]]:
        """For each run, those that are not the inputs' own."""
        return [{}, *self.reruns, *({} for _ in self.refills)]

    def say(self, sizes: Mapping[str, int]) -> str:
        """The symbols of a run in the user's words, such as `batch=1, rows=37`."""
        sizes = {**sizes_of(self.inputs), **sizes}
        labels = self.labels or {symbol: symbol for symbol in sizes}
        return ", ".join(f"{labels[s]}={size}" for s, size in sizes.items() if s in labels)

    def feeds(self) -> list[Feed]:
        """For each run, the value of every input, constants included."""
        first = {tensor.name: tensor.array() for tensor in self.inputs}
        later = [{t.name: t.resized(sizes) for t in self.inputs} for sizes in self.reruns]
        return [first, *later, *(self.refilled(each).feeds()[0] for each in self.refills)]

    def output_types(self) -> list[list[tuple[tuple[int, ...], str]]]:
        """For each run, the shape and dtype of what `evaluate` gives. Raises `Undefined`."""
        runs = ({name: Value.of(array) for name, array in feed.items()} for feed in self.feeds())
        with np.errstate(all="ignore"):
            outputs = (self.program.evaluate(inputs, Arithmetic()) for inputs in runs)
            return [[(np.shape(array), dtype) for array, dtype in each] for each in outputs]

    def explicit(self) -> Self:
        """The same case with every value spelled out, so that it depends on no generator."""
        return self.but(inputs=tuple(tensor.explicit() for tensor in self.inputs))

    def describe(self) -> str:
        return self.program.describe(self.inputs)
