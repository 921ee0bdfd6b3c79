"""Gradient derives a dilated pool's gradient, which has no legalisation.

It is left as it is with no warning, and so reaches the VM's code generator.
"""

import functools
import itertools
from typing import Any

from tvm import te, tirx

from fuzz.fixes.kit import around_rule

ENTRY = "0b6a57"
FAULT = "python/tvm/relax/transform/legalize_ops/grad.py", "_grad_avg_pool2d_backward"


def is_dilated(builder: Any, call: Any) -> bool:
    return any(step != 1 for step in call.attrs.dilation)


@around_rule("relax.grad.avg_pool2d_backward", "FLegalize", when=is_dilated)
@around_rule("relax.grad.max_pool2d_backward", "FLegalize", when=is_dilated)
def tap_by_tap(_: Any, builder: Any, call: Any) -> Any:
    def backward(gradient: Any, data: Any) -> Any:
        pool = _DilatedPool(call, gradient, data)
        return te.compute(data.shape, pool.total, "pool_grad")

    return builder.call_te(backward, *call.args, primfunc_name_hint="dilated_pool2d_backward")


class _DilatedPool:
    def __init__(self, call: Any, gradient: Any, data: Any) -> None:
        attrs = self.attrs = call.attrs
        self.gradient, self.data = gradient, data
        self.share = self._of_maximum if "max" in call.op.name else self._of_average
        self.axes = [str(attrs.layout).index(name) for name in "HW"]
        self.strides = [int(each) for each in attrs.strides]
        self.padding = [int(each) for each in attrs.padding]
        # A window at `i` has a tap at `i * stride + offset`.
        offsets = [
            [k * int(attrs.dilation[n]) - self.padding[n] for k in range(int(size))]
            for n, size in enumerate(attrs.pool_size)
        ]
        self.taps = list(itertools.product(*offsets))
        self.zero = tirx.const(0, data.dtype)

    def total(self, *index: Any) -> Any:
        return functools.reduce(tirx.Add, (self._through(tap, index) for tap in self.taps))

    def _through(self, tap: Any, index: Any) -> Any:
        window, tests = list(index), []
        for axis, stride, offset in zip(self.axes, self.strides, tap, strict=True):
            window[axis] = (index[axis] - offset) // stride
            tests.append((index[axis] - offset) % stride == 0)
        exists = tirx.all(*tests, self._is_in(self.gradient, window))
        share = self.share(self._nearest(self.gradient, window), window, tap, index)
        return tirx.Select(exists, share, self.zero)

    def _of_average(self, gradient: Any, window: Any, *_: Any) -> Any:
        margins = self.padding if self.attrs.count_include_pad else [0] * 4
        counted = (self._is_in(self.data, self._at(window, tap), margins) for tap in self.taps)
        count = sum(each.astype("int32") for each in counted)
        return gradient / tirx.max(count, 1).astype(self.data.dtype)

    def _of_maximum(self, gradient: Any, window: Any, tap: Any, index: Any) -> Any:
        """The first of equal values takes it all."""
        wins, own = tirx.const(True, "bool"), self.data(*index)
        for other in (each for each in self.taps if each != tap):
            place = self._at(window, other)
            rival = self._nearest(self.data, place)
            loses = rival < own if other < tap else rival <= own
            wins = tirx.all(wins, tirx.any(tirx.Not(self._is_in(self.data, place)), loses))
        return tirx.Select(wins, gradient, self.zero)

    def _at(self, window: Any, tap: Any) -> list[Any]:
        index = list(window)
        for axis, stride, offset in zip(self.axes, self.strides, tap, strict=True):
            index[axis] = window[axis] * stride + offset
        return index

    def _is_in(self, tensor: Any, index: Any, margins: Any = (0, 0, 0, 0)) -> Any:
        tests = (
            tirx.all(index[axis] >= -margins[n], index[axis] < tensor.shape[axis] + margins[n + 2])
            for n, axis in enumerate(self.axes)
        )
        return tirx.all(*tests)

    def _nearest(self, tensor: Any, index: Any) -> Any:
        clamped = list(index)
        for axis in self.axes:
            clamped[axis] = tirx.max(0, tirx.min(index[axis], tensor.shape[axis] - 1))
        return tensor(*clamped)
