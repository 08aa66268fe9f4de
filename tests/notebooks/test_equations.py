"""docs/equations.md must stay true."""

import pkgutil
import re
from pathlib import Path

import pytest

from tests.notebooks.course import CHAPTERS, NAMES, find_cells, find_equations, read_notebook

ROOT = Path(__file__).resolve().parents[2]
MAP, MISPRINTS = (ROOT / "docs/equations.md").read_text("utf-8").split("## Misprints")


def parse_rows(text):
    lines = (line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| "))
    return [cells for cells in lines if find_equations(cells[0])]


def find_linked_notebooks(text):
    return re.findall(r"\(\.\./notebooks/([^()]+)\.ipynb\)", text)


def test_every_numbered_equation_has_one_row():
    listed = [number for row in parse_rows(MAP) for number in find_equations(row[0])]
    assert sorted(listed) == sorted(find_equations("C1–C53, L1–L21"))


@pytest.mark.parametrize("row", parse_rows(MAP), ids=lambda row: row[0])
def test_the_named_functions_and_checks_exist(row):
    _, _, functions, checks = row
    names = re.findall(r"`([\w.]+)`", functions)
    assert names
    for name in names:
        pkgutil.resolve_name(f"explorer.{name}")
    tests, notebooks = re.findall(r"`([\w/]+\.py)::(\w+)`", checks), find_linked_notebooks(checks)
    assert tests or notebooks
    for file, test in tests:
        assert f"\ndef {test}(" in (ROOT / "tests" / file).read_text("utf-8")
    assert set(notebooks) <= set(CHAPTERS)  # test_course.py, which runs them, looks for their checks


def test_the_misprints_are_those_of_the_notebooks_asides():
    recorded = {
        (name, number)
        for row in parse_rows(MISPRINTS)
        for name in find_linked_notebooks(row[-1])
        for number in find_equations(row[0])
    }
    asides = {
        (name, number)
        for name in NAMES
        for cell in find_cells(read_notebook(name), "misprint")
        for number in find_equations(cell.source.split("**")[1])
    }
    assert recorded == asides
    assert {number for _, number in asides} == find_equations("C11 C14 C15 C23 C36 C42 C52 L7 L16 L17 L19–L21")
