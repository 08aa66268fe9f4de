"""Finding the shipped notebooks, and copying them with the student's edition of each lab."""

import os
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from explorer.cli.options.files import print_note
from explorer.errors import InputError
from explorer.files.atomic import atomic_write

# nbgrader's delimiters and replacement texts. It is not a dependency; a test compares our output with its own.
_SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION$", re.DOTALL | re.MULTILINE)
_HIDDEN_TESTS = re.compile(r"\n *### BEGIN HIDDEN TESTS\n.*?### END HIDDEN TESTS", re.DOTALL)
_STUBS = {"code": r"\1# YOUR CODE HERE\n\1raise NotImplementedError()", "markdown": "YOUR ANSWER HERE"}


def get_course_directory() -> Path:
    """Return the directory of the shipped notebooks: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[2]
    return package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"


def find_notebooks(directory: Path) -> list[Path]:
    """Return the notebooks in ``directory``, in reading order, raising `InputError` if there are none."""
    if not (paths := sorted(directory.glob("[!.]*.ipynb"))):
        raise InputError(f"There are no notebooks in {directory}.")
    return paths


def make_student_edition(path: Path) -> NotebookNode:
    """Return the lab at ``path`` with a stub for each solution, no hidden tests, and its locked cells read-only."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        cell.source = _HIDDEN_TESTS.sub("", _SOLUTION.sub(_STUBS[cell.cell_type], cell.source))
        if grading := cell.metadata.get("nbgrader"):
            cell.metadata.update(deletable=False, editable=grading.solution)
    return notebook


def copy_course(directory: Path, instructor: bool = False) -> list[Path]:
    """Write the notebooks that a directory lacks, writable whatever the install's permissions.

    Args:
        directory: gets the chapters, and the student's edition of each lab in ``labs/``.
        instructor: also write the instructor's edition, as ``source/LAB/LAB.ipynb``, which is nbgrader's layout.

    Returns:
        The path of every copy, new or existing, with the chapters first.
    """
    contents = {Path(path.name): path.read_bytes() for path in find_notebooks(get_course_directory())}
    for path in find_notebooks(get_course_directory() / "labs"):
        contents[Path("labs", path.name)] = f"{nbformat.writes(make_student_edition(path))}\n".encode()
        if instructor:
            contents[Path("source", path.stem, path.name)] = path.read_bytes()
    changed = []
    for name, content in contents.items():
        if not os.path.lexists(copy := directory / name):
            with atomic_write(copy) as file:
                file.write(content)
        elif not copy.is_file() or copy.read_bytes() != content:
            changed.append(str(name))
    if changed:
        print_note(f"Kept your own {', '.join(changed)}. Delete or rename a notebook to get this release's.")
    return [directory / name for name in contents]
