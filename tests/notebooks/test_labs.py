"""The three labs: their solutions, their blank edition, and their format against nbgrader itself."""

import subprocess
import sys

import nbformat
import pytest

from explorer.cli.commands.course_files import copy_course, find_notebooks, get_course_directory, make_student_edition

LABS = find_notebooks(get_course_directory() / "labs")
each_lab = pytest.mark.parametrize("path", LABS, ids=lambda path: path.stem)


def run_cells(notebook, monkeypatch):
    """Run every code cell, and return each graded one's exception, or None, by its id."""
    monkeypatch.setattr("explorer.plots.course.start", lambda: None)  # it changes NumPy's print options
    namespace, errors = {}, {}
    for cell in notebook.cells:
        if cell.cell_type == "code" and not cell.metadata.nbgrader.grade:
            exec(cell.source, namespace)
        elif cell.cell_type == "code":
            try:
                exec(cell.source, namespace)
                errors[cell.metadata.nbgrader.grade_id] = None
            except (AssertionError, NotImplementedError) as error:
                errors[cell.metadata.nbgrader.grade_id] = error
    return errors


@each_lab
def test_solutions_pass_every_test_and_print_an_eer(path, monkeypatch, capsys):
    notebook = nbformat.read(path, as_version=4)
    errors = run_cells(notebook, monkeypatch)
    assert len(errors) >= 4 and errors == dict.fromkeys(errors) and "Your EER" in capsys.readouterr().out
    assert sum(cell.metadata.nbgrader.get("points", 0) for cell in notebook.cells) == 20
    assert not any(cell.get("outputs") for cell in notebook.cells)


@each_lab
def test_blank_edition_fails_every_test(path, monkeypatch):
    assert set(map(type, run_cells(make_student_edition(path), monkeypatch).values())) == {NotImplementedError}


def test_student_edition_is_the_one_that_nbgrader_generates(tmp_path):
    copy_course(tmp_path, instructor=True)
    command = [sys.executable, "-m", "nbgrader", "generate_assignment", "lab-*", "--CourseDirectory.course_id=plda"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    for path in LABS:
        ours, theirs = (nbformat.read(tmp_path / each / path.name, 4) for each in ("labs", f"release/{path.stem}"))
        assert [cell.source for cell in ours.cells] == [cell.source for cell in theirs.cells]
        assert [cell.metadata.editable for cell in ours.cells] == [
            cell.metadata.get("editable", True) for cell in theirs.cells
        ]
        assert "###" not in "".join(cell.source for cell in ours.cells)
