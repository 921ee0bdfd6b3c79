"""Programs that are written in TIR, in whole or in part."""

from generators.kernels.mixed import Mixed
from generators.kernels.scheduled import Scheduled
from generators.kernels.staging import Staging

__all__ = ["Mixed", "Scheduled", "Staging"]
