"""What the course's notebooks display besides plots: checks, exercise feedback, widgets and diagrams."""

import numpy as np
import panel as pn
from holoviews.core import Dimensioned
from IPython import get_ipython
from IPython.display import display

from explorer.plots.course.checks import check, check_increasing, self_check
from explorer.plots.course.diagrams import draw_graphical_model, draw_pipeline
from explorer.plots.course.widgets import beside, live, slider, switch
from explorer.plots.elements import enable_notebook_display

__all__ = [
    "beside",
    "check",
    "check_increasing",
    "draw_graphical_model",
    "draw_pipeline",
    "live",
    "self_check",
    "slider",
    "start",
    "switch",
]


def start() -> None:
    """Enable plots and widgets in this notebook, with no network access."""
    pn.config.inline = True  # type: ignore[misc]
    enable_notebook_display()
    if (shell := get_ipython()) is not None:
        # Panel's display embeds its style sheets, whereas HoloViews' own links to a CDN for them.
        shell.display_formatter.ipython_display_formatter.for_type(Dimensioned, lambda plot: display(pn.panel(plot)))
    np.set_printoptions(precision=4, suppress=True, linewidth=110)
