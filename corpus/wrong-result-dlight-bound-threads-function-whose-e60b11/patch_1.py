"""dlight schedules every function for the current target, whatever its own (apache/tvm#16958)."""

import tvm
from tvm.s_tir.dlight.base import transform

transform._get_target = lambda func: tvm.target.Target.current(allow_none=False)
