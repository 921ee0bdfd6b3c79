"""`WarpgroupRole` joins the two ends of a range with Python's `and`, so it takes no range."""

from typing import Any
from unittest import mock

from tvm import tirx

from fuzz.fixes.kit import around

ENTRY = "b20c32"
FAULT = ("python/tvm/backend/cuda/lang/warp_role.py", "WarpgroupRole.__enter__")


class _EqualIf:
    def __init__(self, condition: Any) -> None:
        self.condition = condition

    def __eq__(self, other: object) -> Any:
        return self.condition


@around(
    "tvm.backend.cuda.lang.warp_role:WarpgroupRole.__enter__",
    when=lambda role: isinstance(role.wg_id_val, tuple),
)
def as_one_condition(usual: Any, role: Any) -> Any:
    (start, stop), group = role.wg_id_val, role.wg_id_var
    is_inside = _EqualIf(tirx.all(start <= group, group < stop))
    with mock.patch.multiple(role, wg_id_var=is_inside, wg_id_val=start):
        return usual(role)
