"""The choices that the strategies of the TIR families share."""

from hypothesis import strategies as st

from generators.build import Build
from generators.inputs import Fill, Mode
from generators.ops.draw import Choices


class KernelChoices(Choices):
    def __init__(self, draw: st.DrawFn) -> None:
        super().__init__(lambda count: draw(st.sampled_from(range(count))))

    def percent(self, chance: int) -> bool:
        return self.below(100) < chance

    def fill(self, mode: Mode, low: float = -4, high: float = 4) -> Fill:
        return Fill(mode=mode, seed=self.seed(), low=low, high=high)

    def build(self) -> Build:
        return Build(opt_level=0 if self.percent(50) else 3)
