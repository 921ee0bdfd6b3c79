"""What a family's strategy is told besides its random choices."""

from collections.abc import Collection, Container, Mapping
from typing import TypeVar

from pydantic import Field

from generators.frozen import Frozen

# Factors on the usual weights, by choice: ("dtype int8", 8) doubles that dtype's.
Emphasis = tuple[tuple[str, int], ...]
USUAL_EMPHASIS, MOST_EMPHASIS = 4, 16

Name = TypeVar("Name", bound=str)


def spelling(name: str) -> str:
    """What Relax, ONNX and PyTorch have in common, where they name an operator alike."""
    return name.rpartition(".")[2].replace("_", "").lower()


class Route(Frozen):
    """The cases that reach some part of TVM. An empty field allows anything."""

    families: tuple[str, ...] = ()
    # A case has one from each group. Schedule steps, buffer scopes and passes count as operators.
    operators: tuple[tuple[str, ...], ...] = ()
    dtypes: tuple[str, ...] = ()
    pipelines: tuple[str, ...] = ()
    symbolic: bool = False
    # A run draws again, at most this often, until a case follows it.
    draws: int = 64

    def among(self, names: Collection[str]) -> list[str]:
        """Those of a table's operators that it names or, failing that, that are spelled alike."""
        aimed = {name for group in self.operators for name in group}
        alike = {*map(spelling, aimed)}
        return [n for n in names if n in aimed] or [n for n in names if spelling(n) in alike]


def narrowed(weights: Mapping[Name, int], wanted: Container[str]) -> Mapping[Name, int]:
    """Those that are wanted, or all if none is."""
    return {name: weight for name, weight in weights.items() if name in wanted} or weights


class Plan(Frozen):
    # Multiplies the bound on a case's work: 1 suits the simulator, a GPU affords far more.
    scale: int = Field(default=1, ge=1)
    # Seeds what a batch of consecutive cases has in common, such as its subset of operators.
    batch: int = 0
    emphasis: Emphasis = ()
    route: Route = Route()

    def weights(self, kind: str, usual: Mapping[Name, int]) -> Mapping[Name, int]:
        wanted = {"dtype": self.route.dtypes, "pipeline": self.route.pipelines}
        usual = narrowed(usual, wanted.get(kind, ()))
        if not (factors := dict(self.emphasis)):
            return usual
        return {name: usual[name] * factors.get(f"{kind} {name}", USUAL_EMPHASIS) for name in usual}
