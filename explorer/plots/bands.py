"""Lines with a shaded margin around each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from explorer.plots.definition import Definition, Style, compute_limits, make_layer
from explorer.plots.series import RULE_STYLE, LinePlot, Series, define_lines


def define_bands(series: Series, margins: Mapping[str, ArrayLike] | None = None, **options: Any) -> Definition:
    """Define lines with bands, and a rule at y = 0 that is always within the limits.

    Args:
        series: ``{name: (x, y)}``.
        margins: by name, how far its band extends above and below its line. The default is 0.
        options: those of `define_lines`.

    Returns:
        The definition, with the layers ``bands`` and ``zero`` below those of `define_lines`.
    """
    definition = define_lines(series, **options)
    lines = definition.layers["lines"].columns
    widths = [np.asarray((margins or {}).get(name, 0)) for name in series]
    xs = [np.append(x, x[::-1]) for x in lines["xs"]]
    ys = [np.append(y + width, (y - width)[::-1]) for y, width in zip(lines["ys"], widths, strict=True)]
    layers = {
        "bands": make_layer("areas", Style(0, 0.2), xs=xs, ys=ys, colour=lines["colour"]),
        "zero": make_layer("y_rules", RULE_STYLE, y=[0.0]),
    }
    y_axis = replace(definition.y, limits=options.get("y_range") or compute_limits([*ys, 0]))
    return replace(definition, y=y_axis, layers=layers | definition.layers)


class BandPlot(LinePlot):
    """The live view of `define_bands`. The arguments are those of `LinePlot`."""

    def update_bands(self, x: ArrayLike, lines: Mapping[str, ArrayLike], margins: Mapping[str, ArrayLike]) -> Self:
        """Draw each of ``lines`` over ``x``, with the band that ``margins`` gives it, and return this plot."""
        return self._show_keeping(self._define({name: (x, y) for name, y in lines.items()}, margins=margins), "rules")

    def _define(self, series: Series, **options: Any) -> Definition:
        return define_bands(series, **self._settings, **options)
