"""A `Report` as one HTML file: tables and inline SVG plots, with no script and no external resource."""

import hashlib
import os
from importlib.metadata import version
from importlib.resources import files

import jinja2

from explorer.experiments.report import Report
from explorer.experiments.report.tables import TABLE_BUILDERS, replace_control_characters
from explorer.files.access import is_pipe, open_input
from explorer.files.atomic import atomic_write
from explorer.files.source import Source, Upload, get_source_name, to_path
from explorer.plots.calibration import define_bayes_error, define_cross_entropy, define_tippett
from explorer.plots.colours import DASHES, assign_strokes
from explorer.plots.definition import Definition
from explorer.plots.det import define_det
from explorer.plots.export import export_plot


def render_report(report: Report) -> str:
    """Render a report as HTML.

    Args:
        report: the results. The files of its ``inputs`` are read again, for their checksums.

    Returns:
        A self-contained document, in which every name, id and label is escaped.
    """
    # HoloViews rejects a label with a control character.
    results = {name if name.isprintable() else repr(name): result for name, result in report.evaluations.items()}
    # The plots share one legend in HTML, which wraps long names and needs no font of Matplotlib's.
    plots = {
        "det": define_det(results, report.cost, legend=None),
        "bayes_error": define_bayes_error(results, legend=None),
        "cross_entropy": define_cross_entropy(results, legend=None),
        "tippett": define_tippett(results, legend=None),
    }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = replace_control_characters
    template = environment.from_string(files(__package__).joinpath("report.html.j2").read_text("utf-8"))
    return template.render(
        report=report,
        tables={name: report.get_table(name) for name in TABLE_BUILDERS},
        plots={name: _render_svg(definition) for name, definition in plots.items()},
        strokes=dict(zip(report.scores, assign_strokes(results), strict=True)),
        dashes=DASHES,
        version=version("plda-explorer"),
        checksums=[(get_source_name(source), _compute_checksum(source)) for source in report.inputs],
    )


def save_report(report: Report, path: str | os.PathLike[str]) -> None:
    """Write `render_report`'s document for ``report`` to ``path``, atomically."""
    content = render_report(report).encode()
    with atomic_write(path) as file:
        file.write(content)


def _render_svg(definition: Definition) -> str:
    content = export_plot(definition, "svg").decode()
    return content[content.index("<svg") :]


def _compute_checksum(source: Source) -> str:
    if isinstance(source, Upload):
        return hashlib.sha256(source.data).hexdigest()
    path = to_path(source)
    if is_pipe(path) or path.is_dir():
        return "none: not a regular file"
    with open_input(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
