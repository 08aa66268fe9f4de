"""The peers, installed apart from the project on first use.

The Python ones go in a directory of their own without their dependencies, so they run on the very NumPy and BLAS that
we do. ``BENCHMARK_PEERS`` moves that directory, and ``BENCHMARK_KALDI`` names a directory that has Kaldi's programs.
"""

import importlib
import importlib.util
import os
import shutil
import subprocess
import sys
import types
from functools import cache
from pathlib import Path

import numpy as np

from tests.benchmarks.timing import Unavailable

HOME = Path(os.environ.get("BENCHMARK_PEERS") or Path(__file__).resolve().parents[2] / ".peers")
PACKAGES = (
    "hyperion-ml==0.3.2",
    "joblib==1.5.2",
    "jsonargparse==5.0.0",
    "llreval==0.0.3",
    "metric-learn==0.7.0",
    "scikit-learn==1.7.2",
    "speechbrain==1.1.2",
)


@cache
def python_directory():
    directory = HOME / sys.implementation.cache_tag
    installed = directory / "installed.txt"
    if not installed.is_file() or installed.read_text().split() != list(PACKAGES):
        uv = shutil.which("uv")
        install = [uv, "pip", "install", "--python", sys.executable] if uv else [sys.executable, "-m", "pip", "install"]
        _install([*install, "--upgrade", "--no-deps", "--target", directory, *PACKAGES])
        installed.write_text("\n".join(PACKAGES))
    sys.path.insert(0, str(directory))  # metric-learn needs an older scikit-learn than ours
    return directory


def load(module):
    python_directory()
    return importlib.import_module(module)


@cache
def hyperion(module):
    """A module of hyperion, which was written for an older NumPy and whose top ``__init__`` imports far more."""
    vars(np).update(str=str, int=int, float=float, object=object)
    package = sys.modules.setdefault("hyperion", types.ModuleType("hyperion"))
    package.__path__ = [str(python_directory() / "hyperion")]
    return load(f"hyperion.{module}")


def speechbrain_plda():
    """SpeechBrain's PLDA, loaded by path because the package needs PyTorch and this file does not."""
    spec = importlib.util.spec_from_file_location("PLDA_LDA", python_directory() / "speechbrain/processing/PLDA_LDA.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def kaldi(program):
    chosen = os.environ.get("BENCHMARK_KALDI")
    directory = Path(chosen or HOME / "kaldi")
    if found := shutil.which(program, path=f"{directory}{os.pathsep}{directory / 'bin'}"):
        return found
    if chosen:
        raise Unavailable(f"BENCHMARK_KALDI names a directory without `{program}`")
    if not shutil.which("micromamba"):
        raise Unavailable("install micromamba, or set BENCHMARK_KALDI to the directory of Kaldi's programs")
    _install(["micromamba", "create", "--yes", "--quiet", "--prefix", directory, "-c", "conda-forge", "kaldi=*=cpu*"])
    return directory / "bin" / program


def _install(command):
    if subprocess.run(command, stdout=sys.stderr).returncode:
        raise Unavailable(f"`{Path(command[0]).name}` could not install the peer")
