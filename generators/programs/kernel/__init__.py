"""Programs that are written in TIR, in whole or in part."""

from generators.programs.kernel.mixed import Mixed
from generators.programs.kernel.scheduled import Scheduled
from generators.programs.kernel.staging import Staging

__all__ = ["Mixed", "Scheduled", "Staging"]
