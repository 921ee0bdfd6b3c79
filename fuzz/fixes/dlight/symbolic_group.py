"""GEMV and Reduction compare an iterator's lower factor with 1 in Python, yet it can be symbolic.

It is so for a grouped convolution with a symbolic number of channels. Neither rule can split a loop
by such a factor, so they should decline.
"""

from typing import Any

from tvm import sym, tirx
from tvm.s_tir.dlight.analysis import common_analysis

from fuzz.fixes.kit import around, nodes

ENTRY = "2b171d"
FAULT = "python/tvm/s_tir/dlight/analysis/gemv.py", "normalize"


def _has_symbolic_factor(_: Any, access: Any) -> bool:
    return not all(isinstance(split.lower_factor, tirx.IntImm) for split in access.args)


def _reads_by_symbolic_factor(schedule: Any, info: Any) -> bool:
    block = schedule.get(info.block_rv)
    if all(isinstance(each.b, tirx.IntImm) for each in nodes(block.body, tirx.FloorDiv)):
        return False
    domains = {axis.var: axis.dom for axis in block.iter_vars}
    access = sym.normalize_to_iter_sum(common_analysis.detect_dominant_read(block), domains)
    return _has_symbolic_factor(info, access)


@around("tvm.s_tir.dlight.analysis.gemv:normalize", when=_reads_by_symbolic_factor)
@around(
    "tvm.s_tir.dlight.gpu.reduction:_get_spatial_domains_in_access_order", when=_has_symbolic_factor
)
def declined(*_: Any) -> None:
    return None
