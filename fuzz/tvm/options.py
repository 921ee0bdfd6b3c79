"""The options of a `PassContext`."""

import difflib
from typing import Any

import tvm

from triage.errors import BadInput


def require_config(config: dict[str, Any]) -> None:
    known = [*map(str, tvm.transform.PassContext.list_configs())]
    for key, value in config.items():
        if key not in known:
            nearest = ", ".join(difflib.get_close_matches(key, known, cutoff=0))
            raise BadInput(f'TVM has no PassContext option "{key}" (the nearest: {nearest}).')
        try:
            tvm.transform.PassContext(config={key: value})
        except Exception as error:
            why = str(error).strip().partition("\n")[0].rstrip(".")
            raise BadInput(f"the option {key} cannot be {value!r}: {why}.") from None
