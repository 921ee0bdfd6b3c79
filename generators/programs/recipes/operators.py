"""Relax operators that no importer emits, and that have no row in the operator table."""

import numpy as np

from generators.programs.recipes.recipe import Inputs, Made, Meaning, Recipe

_ORIGIN = "Relax operator"
_MODULE = """\
parameters = [{parameters}]
{names}, = parameters
bb = relax.BlockBuilder()
with bb.function("main", parameters):
    bb.emit_func_output(bb.emit(relax.op.{call}))
mod = bb.get()
"""


def _module(d: Inputs, call: str, meaning: Meaning) -> Made:
    variables = (f"relax.Var({t.name!r}, R.Tensor({t.shape}, {t.dtype!r}))" for t in d.made)
    names = ", ".join(t.name for t in d.made)
    source = _MODULE.format(parameters=", ".join(variables), names=names, call=call)
    return Made(source, meaning, "relax")


def _softmax(x: np.ndarray, axis: int) -> np.ndarray:
    raised = np.exp(x.astype(float) - x.max(axis, keepdims=True))
    return np.asarray(raised / raised.sum(axis, keepdims=True))


def _biased_attention(d: Inputs, batch: int, heads: int, rows: int, keys: int, bias: str) -> Made:
    for length in (rows, keys, keys):
        d.tensor((batch, length, heads, 4), "float32", (-1, 1))
    kept = {"whole": (batch, heads, rows), "heads": (1, heads, rows), "keys": (batch, 1, 1)}[bias]
    d.tensor((*kept, keys), "float32")

    def meaning(q: np.ndarray, k: np.ndarray, v: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
        weights = _softmax(np.einsum("bqhd,bkhd->bhqk", q, k) / 2 + b, -1)
        return [np.einsum("bhqk,bkhd->bqhd", weights, v).astype(v.dtype)]

    return _module(d, "nn.attention_bias(x0, x1, x2, x3)", meaning)


def _detections(d: Inputs, batch: int, boxes: int) -> None:
    """A class, a score and two corners each. No two scores are equal, and no overlap is a tie."""
    scores = d.random.permutation(batch * boxes).reshape(batch, boxes, 1) + 1
    corners = d.random.randint(1, 5, (batch, boxes, 2, 2)).cumsum(-2).reshape(batch, boxes, 4)
    d.given(np.dstack([d.random.randint(0, 2, (batch, boxes, 1)), scores, corners]), "float32")


def _valid_counts(d: Inputs, batch: int, boxes: int, threshold: float) -> Made:
    _detections(d, batch, boxes)

    def meaning(data: np.ndarray) -> list[np.ndarray]:
        is_valid = data[..., 1] > threshold
        order = np.argsort(~is_valid, axis=1, kind="stable")
        is_kept = np.take_along_axis(is_valid, order, 1)
        moved = np.where(is_kept[..., None], np.take_along_axis(data, order[..., None], 1), -1)
        return [is_valid.sum(1, "int32"), moved, np.where(is_kept, order, -1).astype("int32")]

    return _module(d, f"vision.get_valid_counts(x0, {threshold})", meaning)


def _overlap(a: np.ndarray, b: np.ndarray) -> float:
    both = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return float(both / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - both))


def _suppression(d: Inputs, batch: int, boxes: int, most: int, top: int, forced: bool) -> Made:
    _detections(d, batch, boxes)
    d.given([boxes] * batch)
    d.given([range(boxes)] * batch)
    threshold = 0.3017

    def survivors(data: np.ndarray) -> list[int]:
        kept: list[int] = []
        for n in np.argsort(-data[:, 1])[: top if top > 0 else None]:
            rivals = (data[k] for k in kept if forced or data[k, 0] == data[n, 0])
            kept += [n] * all(_overlap(each[2:], data[n, 2:]) < threshold for each in rivals)
        return kept[: most if most > 0 else None]

    def meaning(data: np.ndarray, *_: np.ndarray) -> list[np.ndarray]:
        kept = [*map(survivors, data)]
        padded = [[*each, *[-1] * (boxes - len(each))] for each in kept]
        return [np.array(padded, "int32"), np.array([[len(each)] for each in kept], "int32")]

    call = f"vision.non_max_suppression(x0, x1, x2, {most}, {threshold}, {forced}, {top})"
    return _module(d, call, meaning)


def _box_decoding(d: Inputs, batch: int, boxes: int, clip: bool, background: bool) -> Made:
    d.tensor((batch, 3, boxes), "float32")
    d.tensor((batch, 4 * boxes), "float32", (-1, 1), whole=False)
    d.given(d.random.uniform(0.1, 0.5, (1, boxes, 2, 2)).cumsum(-2).reshape(1, -1, 4), "float32")

    def meaning(logits: np.ndarray, codes: np.ndarray, anchors: np.ndarray) -> list[np.ndarray]:
        low, high = np.split(anchors.astype(float), 2, -1)
        shift, growth = np.split(codes.reshape(batch, boxes, 4), 2, -1)
        centre = (low + high) / 2 + shift * (high - low) / 4
        half = np.exp(growth / 2) * (high - low) / 2
        corners = np.dstack([(centre - half)[..., ::-1], (centre + half)[..., ::-1]])
        scores = _softmax(logits, 1) * np.array([background, 1, 1])[:, None]
        return [(corners.clip(0, 1) if clip else corners).astype("f4"), scores.astype("f4")]

    options = f"{clip}, variances=(0.25, 0.25, 0.5, 0.5), keep_background={background}"
    return _module(d, f"vision.multibox_transform_loc(x0, x1, x2, {options})", meaning)


def _loss_gradient(d: Inputs, batch: int, reduction: str, ignored: int, weighted: bool) -> Made:
    d.tensor((batch,) * (reduction == "none"), "float32", (1, 3))
    d.tensor((batch, 3), "float32")
    # The first is never ignored, so that a mean has something to divide by.
    d.given([0, *d.random.randint(0, 3, batch - 1)], "int64")
    if weighted:
        d.tensor((3,), "float32", (1, 4))

    def meaning(above: np.ndarray, _: np.ndarray, *rest: np.ndarray) -> list[np.ndarray]:
        targets, weights = (*rest, np.ones(3))[:2]
        each = weights[targets] * (targets != ignored)
        slopes = -above * each / (each.sum() if reduction == "mean" else 1)
        return [(np.eye(3)[targets] * slopes[:, None]).astype("float32")]

    weights = "x3" if weighted else None
    call = f"grad.nll_loss_backward(x0, x1, x2, {weights}, {reduction!r}, {ignored})"
    return _module(d, call, meaning)


_FLAG, _SOME = (False, True), {"batch": (1, 2, 3), "boxes": (4, 1, 7, 33)}
RECIPES = {
    "attention_bias": Recipe(
        _ORIGIN,
        {
            "batch": (1, 2),
            "heads": (1, 3),
            "rows": (2, 1, 5),
            "keys": (2, 1, 33),
            "bias": ("whole", "heads", "keys"),
        },
        _biased_attention,
    ),
    "get_valid_counts": Recipe(_ORIGIN, {**_SOME, "threshold": (0.0, 2.5, 200.0)}, _valid_counts),
    "non_max_suppression": Recipe(
        _ORIGIN, {**_SOME, "most": (-1, 2), "top": (-1, 3), "forced": _FLAG}, _suppression
    ),
    "multibox_transform_loc": Recipe(
        _ORIGIN, {**_SOME, "clip": _FLAG, "background": _FLAG[::-1]}, _box_decoding
    ),
    "nll_loss_backward": Recipe(
        _ORIGIN,
        {
            "batch": (2, 1, 5),
            "reduction": ("sum", "mean", "none"),
            "ignored": (-100, 1),
            "weighted": _FLAG,
        },
        _loss_gradient,
    ),
}
