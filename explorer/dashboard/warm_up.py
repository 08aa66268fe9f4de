"""Doing ahead of time what the first session would otherwise wait for: reading data, training, compiling kernels."""

import ctypes
import platform
import threading
from contextlib import suppress
from functools import cache
from typing import cast

from bokeh.document import Document
from panel.io.state import set_curdoc

# These load Numba and HoloViews. Two threads that do so at once can get a half-imported module, so it is done first.
import explorer.evaluation.intervals
import explorer.evaluation.measure
import explorer.plots.figures  # noqa: F401
from explorer.compute.progress import Cancelled, use_progress_listener
from explorer.dashboard.runner import Job
from explorer.dashboard.tabs import TABS
from explorer.dashboard.tabs.base import Page
from explorer.dashboard.tabs.your_data.report_cards import ReportCards
from explorer.experiments import Experiment

_M_ARENA_MAX = -8


@cache
def warm_up() -> None:
    """Start it in the background, once a process. A session that needs the same result shares the work."""
    if platform.libc_ver()[0] == "glibc":
        # By default each thread allocates from a heap of its own, and what the cache frees there is lost to the others.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    threading.Thread(target=_run_cancellably, name="warm-up", daemon=True).start()


def _run_cancellably() -> None:
    # Without a document of its own, this thread would see whichever session's document the event loop is serving.
    with suppress(Cancelled), use_progress_listener(Job(0, lambda job: None)), set_curdoc(Document()):
        _compute_opening_view()
        # Each kind of plot is rendered once per process, when it is first built.
        for name, tab in TABS.items():
            if name != "your-data":  # its widgets register with the session
                tab(cast(Page, None))
        ReportCards()


def _compute_opening_view() -> None:
    experiment = Experiment()
    for name in experiment.settings.system_names:
        experiment.evaluation(name)
    experiment.replicates("plda")
    # Between them these use every kernel.
    sample = experiment.trials.sample(1000)
    for name in ("fp-y", "fp-ly", "fp", "fp-gl"):
        sample.score(experiment.backend(name))
