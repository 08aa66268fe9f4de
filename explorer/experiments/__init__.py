"""Settings → results, for the dashboard, the command line and the notebooks alike."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from explorer.experiments.settings import Settings
from explorer.systems import Recipe

if TYPE_CHECKING:
    from explorer.experiments.experiment import Experiment
    from explorer.experiments.tuning import fit_system

__all__ = ["Experiment", "Recipe", "Settings", "fit_system"]
# These load NumPy, which the command line's help does not need.
_LAZY_MODULES = {"Experiment": "experiment", "fit_system": "tuning"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)
