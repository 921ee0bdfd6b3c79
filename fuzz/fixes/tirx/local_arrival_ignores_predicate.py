"""`TMABar.arrive` drops its `pred` for a barrier of its own block, so every thread arrives."""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "0d0e1a"
FAULT = ("python/tvm/backend/cuda/lang/pipeline.py", "TMABar.arrive")


def is_local_and_guarded(
    barrier: Any, stage: Any, tx_count: Any = None, remote: Any = None, pred: Any = None
) -> bool:
    return pred is not None and remote is None and barrier._remote_cta_id is None


@around("tvm.backend.cuda.lang.pipeline:TMABar.arrive", when=is_local_and_guarded)
def under_its_predicate(
    usual: Any, barrier: Any, stage: Any, tx_count: Any = None, remote: Any = None, pred: Any = None
) -> None:
    from tvm.script import tirx as script

    with script.If(script.Cast("bool", pred)), script.Then():
        usual(barrier, stage, tx_count)
