"""Labels for scattered points: each in its point's colour, and joined to it by a leader line."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.plots.definition import Axis, Layer, Style, make_layer

# Positions are chosen for a small frame, in pixels, so that labels do not overlap in a larger one.
_FRAME = np.array([360.0, 220.0])
_CHARACTER_WIDTH, _LINE_HEIGHT, _POINT_RADIUS = 7.0, 14.0, 7.0
_OFFSETS = np.array([(side * dx, dy) for side in (1, -1) for dx in (10, 24) for dy in range(-84, 85, 7)], float)
_LENGTH_PENALTY, _OUTSIDE_PENALTY = 0.3, 30.0


def make_label_layers(
    points: Mapping[str, tuple[float, float]], colours: Mapping[str, str], x: Axis, y: Axis
) -> dict[str, Layer]:
    """Position labels greedily, where they overlap the points, the frame and the earlier labels least.

    Args:
        points: coordinates by label. Those that the axes cannot show get no label.
        colours: colours by label.
        x, y: the axes.

    Returns:
        The layers ``leaders`` and ``labels``.
    """
    with np.errstate(all="ignore"):
        pixels = {name: _FRAME * [_to_fraction(at[0], x), _to_fraction(at[1], y)] for name, at in points.items()}
    pixels = {name: pixel for name, pixel in pixels.items() if np.isfinite(pixel).all()}
    centres, half_sizes = list(pixels.values()), [np.full(2, _POINT_RADIUS)] * len(pixels)
    label_xs, label_ys, alignments = [], [], []
    for name, pixel in pixels.items():
        half_size = np.array([_CHARACTER_WIDTH * len(name), _LINE_HEIGHT]) / 2
        candidates = pixel + _OFFSETS + np.sign(_OFFSETS) * [half_size[0], 0]
        overlaps = (half_size + half_sizes - np.abs(candidates[:, None] - centres)).clip(0).prod(axis=2).sum(axis=1)
        outside = (np.abs(candidates - _FRAME / 2) + half_size - _FRAME / 2).clip(0).sum(axis=1)
        best = (overlaps + _OUTSIDE_PENALTY * outside + _LENGTH_PENALTY * np.hypot(*_OFFSETS.T)).argmin()
        centres.append(candidates[best])
        half_sizes.append(half_size)
        fractions = (pixel + _OFFSETS[best]) / _FRAME
        label_xs.append(_from_fraction(fractions[0], x))
        label_ys.append(_from_fraction(fractions[1], y))
        alignments.append("left" if _OFFSETS[best, 0] > 0 else "right")
    names, colour = list(pixels), [colours[name] for name in pixels]
    xs, ys = (
        [[points[name][axis], end] for name, end in zip(names, ends, strict=True)]
        for axis, ends in enumerate((label_xs, label_ys))
    )
    return {
        "leaders": make_layer("lines", Style(1, 0.8), xs=xs, ys=ys, colour=colour),
        "labels": make_layer("text", Style(13), x=label_xs, y=label_ys, text=names, colour=colour, align=alignments),
    }


def _to_fraction(value: float, axis: Axis) -> Any:
    start, end, position = np.log([*axis.limits, value]) if axis.log else (*axis.limits, value)
    return (position - start) / (end - start)


def _from_fraction(fraction: float, axis: Axis) -> float:
    start, end = axis.limits
    return float(start * (end / start) ** fraction if axis.log else start + fraction * (end - start))
