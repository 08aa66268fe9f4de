"""Speaker-verification back ends: PLDA, full-posterior PLDA and metric learning, and the means to judge them.

Each name is imported on first use, so ``import explorer`` and the command line's help cost next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.compute.threads import thread_limit as thread_limit
    from explorer.embeddings import Embeddings as Embeddings
    from explorer.errors import InputError as InputError
    from explorer.evaluation import evaluate as evaluate
    from explorer.files.embeddings import read_embeddings as read_embeddings
    from explorer.files.embeddings import write_embeddings as write_embeddings
    from explorer.files.model import load_model as load_model
    from explorer.files.model import save_model as save_model
    from explorer.models.backend import Backend as Backend
    from explorer.models.full_posterior import FullPosteriorPLDA as FullPosteriorPLDA
    from explorer.models.full_posterior.asymmetric import AsymmetricFullPosteriorPLDA as AsymmetricFullPosteriorPLDA
    from explorer.models.inner_product import Cosine as Cosine
    from explorer.models.pipeline import Pipeline as Pipeline
    from explorer.models.plda import PLDA as PLDA
    from explorer.models.wpcml import WPCML as WPCML

_HOMES = {
    "AsymmetricFullPosteriorPLDA": "models.full_posterior.asymmetric",
    "Backend": "models.backend",
    "Cosine": "models.inner_product",
    "Embeddings": "embeddings",
    "FullPosteriorPLDA": "models.full_posterior",
    "InputError": "errors",
    "PLDA": "models.plda",
    "Pipeline": "models.pipeline",
    "WPCML": "models.wpcml",
    "evaluate": "evaluation",
    "load_model": "files.model",
    "read_embeddings": "files.embeddings",
    "save_model": "files.model",
    "thread_limit": "compute.threads",
    "write_embeddings": "files.embeddings",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    return getattr(import_module(f"explorer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
