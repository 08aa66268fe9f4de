"""Reading the course's notebooks, and building the versions of them that the tests run."""

import re

import nbformat
from nbformat.v4 import new_code_cell

from explorer.cli.commands.course_files import find_notebooks, get_course_directory
from tests.notebooks.mutations import MUTATIONS

NAMES = [path.stem for path in find_notebooks(get_course_directory())]
CHAPTERS = NAMES[:-1]

# Runs a cell's mutated source on a copy of the namespace, and prints only the check that fails.
RUN_MUTATION = """
import contextlib, copy, io

try:
    with contextlib.redirect_stdout(io.StringIO()):
        exec({source!r}, globals() | {{"rng": copy.deepcopy(globals().get("rng"))}})
except AssertionError as failure:
    print(failure)
"""


def read_notebook(name):
    return nbformat.read(get_course_directory() / f"{name}.ipynb", as_version=4)


def find_cells(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def join_sources(notebook, cell_type):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == cell_type)


def get_printed_text(cell):
    return "".join(output.get("text", "") for output in cell.get("outputs", []))


def extract_solution(cell):
    return re.search(r"```python\n(.*?)```", cell.source, re.DOTALL)[1]


def build_test_edition(name):
    """The notebook with cells tagged ``test``: each mutation before its cell, and each solution with its self-check."""
    notebook, cells = read_notebook(name), []
    for cell in notebook.cells:
        for mutation in MUTATIONS.get(name, ()):
            if cell.cell_type == "code" and mutation.original in cell.source:
                source = RUN_MUTATION.format(source=cell.source.replace(mutation.original, mutation.replacement))
                cells.append(new_code_cell(source, metadata={"tags": ["test", mutation.name]}))
        cells.append(cell)
        if cell in find_cells(notebook, "solution"):
            assert cells[-2] in find_cells(notebook, "self-check")
            source = f"{extract_solution(cell)}\n{cells[-2].source}"
            cells.append(new_code_cell(source, metadata={"tags": ["test", "solved"]}))
    notebook.cells = cells
    return notebook


def find_equations(text):
    """The equation numbers that ``text`` names, with ranges such as C7–C10 expanded."""
    found = re.findall(r"\b([CL])(\d+)(?:–[CL](\d+))?\b", text)
    return {f"{paper}{number}" for paper, first, last in found for number in range(int(first), int(last or first) + 1)}
