"""How a case is compiled."""

import operator
from string import ascii_lowercase
from typing import Annotated, Literal, get_args

from pydantic import Field, JsonValue

from generators.frozen import Frozen

Pipeline = Literal[
    "default",
    "unfused",
    "after-default-build",
    "after-zero",
    "all-rules",
    "fallback",
    "default-gpu-schedule",
    "meta-schedule",
    "meta-schedule-tensorcore",
]
PIPELINES: tuple[Pipeline, ...] = get_args(Pipeline)
ARCHITECTURES = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90")
CUDA_GRAPHS = "relax.backend.use_cuda_graph"


class Build(Frozen):
    # The architecture of the simulated card, and of the target unless `name_arch` is off.
    arch: Annotated[str, Field(pattern=r"^sm_\d{2,3}[a-z]?$")] = "sm_80"
    name_arch: bool = True
    # The target's attributes other than its kind and architecture.
    attributes: dict[str, JsonValue] = Field(default_factory=dict)
    pipeline: Pipeline = "default"
    opt_level: Literal[0, 1, 2, 3] = 3
    # When set, a graph goes through the ONNX importer at this opset.
    opset: int | None = None
    # The ONNX importer makes parameters of the initializers, and they are bound afterwards.
    keeps_parameters: bool = Field(default=False, exclude_if=operator.not_)
    # For the `PassContext`. Stored only where they are given, so that other cases keep their names.
    config: dict[str, JsonValue] = Field(default_factory=dict, exclude_if=operator.not_)
    disabled_passes: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    # Chooses the sample of MetaSchedule's design space.
    seed: int = Field(default=0, exclude_if=operator.not_)

    @property
    def capability(self) -> int:
        return int(self.arch.removeprefix("sm_").rstrip(ascii_lowercase))

    @property
    def is_variant(self) -> bool:
        """Such as sm_90a, which has instructions that sm_90 lacks."""
        return self.arch[-1] in ascii_lowercase

    def arch_on(self, card_arch: str) -> str:
        """A card runs only what is built for it, which includes its own variant."""
        return self.arch if card_arch in ("", self.arch.rstrip(ascii_lowercase)) else card_arch

    @property
    def target(self) -> dict[str, JsonValue]:
        return {
            "kind": "cuda",
            **({"arch": self.arch} if self.name_arch else {}),
            **self.attributes,
        }
