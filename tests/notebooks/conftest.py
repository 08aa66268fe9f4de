import os
from functools import cache

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from explorer.cli.commands.course_pages import execute_notebook
from explorer.files.atomic import atomic_write
from tests.notebooks.course import build_test_edition

REJECT_NETWORK = """
import sys

def reject_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError(f"The notebook used the network: {arguments}")

sys.addaudithook(reject_network)
"""


@pytest.fixture(scope="session")
def run_notebook(tmp_path_factory):
    """``run_notebook(name)`` returns that notebook's test edition, executed once without network access."""
    base = tmp_path_factory.getbasetemp()
    directory = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base  # shared by this run's workers

    @cache
    def run_once(name):
        if not (path := directory / f"executed-{name}.ipynb").exists():
            notebook = build_test_edition(name)
            notebook.cells.insert(0, new_code_cell(REJECT_NETWORK, metadata={"tags": ["test"]}))
            with atomic_write(path) as file:
                file.write(nbformat.writes(execute_notebook(notebook)).encode())
        return nbformat.read(path, as_version=4)

    return run_once
