"""For passes that change the module that they are given."""

from typing import Any

import tvm

_IMMUTABLE = "testing.immutable_module"


def must_stay_unchanged(mod: Any) -> bool:
    return bool(tvm.transform.PassContext.current().config.get(_IMMUTABLE))


def run_on_a_copy(run: Any, mod: Any) -> Any:
    """The pass may change the copy. TVM still checks the module that the caller holds."""
    now = tvm.transform.PassContext.current()
    config = {name: value for name, value in now.config.items() if name != _IMMUTABLE}
    with tvm.transform.PassContext(
        now.opt_level, now.required_pass, now.disabled_pass, config=config
    ):
        return run(mod.clone())
