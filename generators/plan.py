"""What a family's strategy is told besides its random choices."""

from pydantic import Field

from generators.frozen import Frozen

FAMILIES = ("zero-extent", "sub-byte", "target-attrs", "matvec", "graph", "schedule")


class Plan(Frozen):
    # Multiplies the bound on a case's work: 1 suits the simulator, a GPU affords far more.
    scale: int = Field(default=1, ge=1)
    # Seeds what a batch of consecutive cases has in common, such as its subset of operators.
    batch: int = 0
