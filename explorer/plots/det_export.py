"""DET curves as a file, with each system's EER and minDCF in the legend."""

import os
from collections.abc import Mapping
from dataclasses import replace

from explorer.errors import InputError
from explorer.evaluation import Cost, CostLike, Evaluation
from explorer.experiments.report.tables import replace_control_characters
from explorer.files.atomic import atomic_write
from explorer.plots.definition import INK, Definition, Style, make_layer
from explorer.plots.export import FILE_FORMATS, export_plot, get_file_format

_MAX_NAME_LENGTH = 40
_HTML_TEMPLATE = b"""<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>DET curves</title>
<style>svg { width: 100%%; height: 95vh }</style>
%b</html>
"""


def get_export_format(path: str | os.PathLike[str]) -> str:
    """Return the format that `save_det` would write to ``path``. Call it before slow work, to reject a suffix early."""
    return get_file_format(path, (*FILE_FORMATS, "html"))


def save_det(results: Mapping[str, Evaluation], path: str | os.PathLike[str], cost: CostLike = "sre08") -> None:
    """Save DET curves atomically, without a browser.

    Args:
        results: evaluations by name.
        path: ends in .png, .svg, .pdf or .html.
        cost: the cost whose minimum is marked and listed.

    Raises:
        InputError: ``results`` is empty, or ``path`` has another suffix.
    """
    file_format = get_export_format(path)
    if not results:
        raise InputError("results must contain at least one evaluation; got none.")
    content = export_plot(define_annotated_det(results, cost), "svg" if file_format == "html" else file_format)
    with atomic_write(path) as file:
        file.write(_HTML_TEMPLATE % content[content.index(b"<svg") :] if file_format == "html" else content)


def define_annotated_det(results: Mapping[str, Evaluation], cost: CostLike = "sre08") -> Definition:
    """Return `define_det`'s plot, with a legend that gives each EER and minDCF and explains the markers."""
    from explorer.plots.det import define_det

    definition = define_det(results, cost, legend="right")
    curves = definition.layers["curves"]
    labels = [
        f"{_format_name(name)}\nEER {100 * result.eer:.2f} %, minDCF {result.min_dcf(cost):.3f}"
        for name, result in results.items()
    ]
    key = {"marker": ["circle", "diamond"], "label": ["Equal error", f"Least cost\n{Cost.parse(cost)}"]}
    return replace(definition, equal_scales=True).with_layers(
        curves=replace(curves, columns=curves.columns | {"label": labels}),
        # These points lie outside the limits: they only add legend entries.
        key=make_layer("points", Style(0, in_legend=True), x=[-99.0, -99.0], y=-99.0, colour=INK, size=9, **key),
    )


def _format_name(name: str) -> str:
    """Remove control characters, which SVG forbids. A long name keeps its end, where paths differ."""
    line = replace_control_characters(name)
    return line if len(line) <= _MAX_NAME_LENGTH else "…" + line[1 - _MAX_NAME_LENGTH :]
