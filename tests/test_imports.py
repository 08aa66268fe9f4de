import subprocess
import sys

import pytest


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*{{name.split('.')[0] for name in sys.modules}})"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from explorer import *", {"panel", "bokeh", "pandas", "dask", "distributed"}),
        ("from explorer import PLDA, WPCML, Embeddings, evaluate", {"numba", "scipy"}),
        ("import explorer.cli.app", {"numpy", "rich"}),
    ],
)
def test_an_import_loads_no_more_than_it_needs(code, unwanted):
    loaded = loaded_by(code)
    assert "explorer" in loaded
    assert not loaded & unwanted
