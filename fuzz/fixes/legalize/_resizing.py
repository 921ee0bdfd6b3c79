"""TVM's resize, with sizes that need not be whole numbers."""

from typing import Any
from unittest import mock

from tvm import te, topi


def resized_to(shape: Any, x: Any, exact: Any, **options: Any) -> Any:
    """Coordinates are mapped by the `exact` sizes, and the result has that shape."""
    compute, resize = te.compute, getattr(topi.image, f"resize{len(exact)}d")
    # resize3d ignores its `output_shape`.
    with mock.patch.object(te, "compute", lambda _, *rest, **more: compute(shape, *rest, **more)):
        return resize(x, [0.0] * 2 * len(exact), exact, **options)
