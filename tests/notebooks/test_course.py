import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import nbformat
import numpy as np
import pytest

from explorer.cli.commands.course_pages import execute_notebook
from explorer.dashboard.tabs import TABS
from explorer.dashboard.view import View
from tests.notebooks.course import (
    CHAPTERS,
    NAMES,
    extract_solution,
    find_cells,
    find_equations,
    get_printed_text,
    join_sources,
    read_notebook,
)
from tests.notebooks.mutations import MUTATIONS
from tests.notebooks.test_equations import MAP, find_linked_notebooks, parse_rows

TEACHING_PAGE = Path(__file__).resolve().parents[2] / "docs/teaching.md"
each_chapter = pytest.mark.parametrize("name", CHAPTERS)


@each_chapter
def test_chapter_runs_offline_with_its_solutions(run_notebook, name):
    notebook = run_notebook(name)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    for cell in notebook.cells:
        if cell.cell_type == "code" and cell not in find_cells(notebook, "test"):
            check_count = len(re.findall(r"(?<!\w)check(?:_increasing)?\(", cell.source))
            assert get_printed_text(cell).count("✓") >= check_count, cell.source
    assert [get_printed_text(cell)[:16] for cell in find_cells(notebook, "self-check")] == ["Not answered yet"] * 2
    assert [get_printed_text(cell)[:7] for cell in find_cells(notebook, "solved")] == ["Correct"] * 2


@pytest.mark.parametrize(
    ("name", "mutation"),
    [pytest.param(name, mutation, id=mutation.name) for name, mutations in MUTATIONS.items() for mutation in mutations],
)
def test_check_fails_when_its_claim_is_broken(run_notebook, name, mutation):
    (cell,) = find_cells(run_notebook(name), mutation.name)
    assert get_printed_text(cell).startswith("✗") and mutation.claim in get_printed_text(cell)


@each_chapter
def test_chapter_is_stored_without_outputs_and_has_every_part(name):
    notebook = read_notebook(name)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    counts = {tag: len(find_cells(notebook, tag)) for tag in ("widget", "answer", "self-check", "solution", "quiz")}
    assert counts == {"widget": 1, "answer": 2, "self-check": 2, "solution": 2, "quiz": 1}
    assert all(cell.source.startswith("<details>\n<summary>") for cell in find_cells(notebook, "solution"))
    assert all(cell.metadata.jupyter.source_hidden for cell in find_cells(notebook, "self-check"))
    prose = join_sources(notebook, "markdown")
    assert all(part in prose for part in ("**Objectives.**", "**Length:**", "## Further reading"))
    links = re.findall(r"\]\(([^()]+)\.ipynb\)", prose)
    assert set(links) <= set(NAMES) and links[-1] == NAMES[NAMES.index(name) + 1]


@pytest.mark.parametrize("name", [*CHAPTERS, "teaching"])
def test_dashboard_links_restore_a_view(name):
    text = TEACHING_PAGE.read_text("utf-8") if name == "teaching" else join_sources(read_notebook(name), "markdown")
    links = re.findall(r"\]\((http[^)]+)\)", text)
    assert links
    for link in links:
        assert link.startswith("http://127.0.0.1:5006/?")
        view, errors = View().apply_changes(dict(parse_qsl(urlsplit(link).query, strict_parsing=True)))
        assert not errors and view.tab in TABS, link


def test_folded_solutions_pass_the_linter():
    cells = [cell for name in CHAPTERS for cell in find_cells(read_notebook(name), "solution")]
    code = "\n\n".join(extract_solution(cell).strip() for cell in cells)
    command = [sys.executable, "-m", "ruff", "check", "--ignore", "F821", "--stdin-filename", "solutions.py"]
    process = subprocess.run(command, input=code + "\n", text=True, encoding="utf-8", capture_output=True)
    assert process.returncode == 0, process.stdout


def test_notebook_8_reads_other_files_by_a_change_of_one_cell(tmp_path):
    """Another dimension, CSV, VoxCeleb's trial order, and models of three utterances."""
    rng = np.random.default_rng(0)
    speakers = np.arange(100).repeat(8)
    vectors = rng.standard_normal((100, 12))[speakers] + rng.standard_normal((800, 12))
    rows = [f"u{row}," + ",".join(map(str, vector)) for row, vector in enumerate(vectors)]
    header = "id," + ",".join(f"x{column}" for column in range(12))
    files = {"train.csv": [header, *rows[:480]], "rest.csv": [header, *rows[480:]]}
    files["utt2spk"] = [f"u{row} s{speakers[row]}" for row in range(480)]
    files["spk2utt"] = [f"s{each} u{8 * each} u{8 * each + 1} u{8 * each + 2}" for each in range(60, 100)]
    for part, members in {"dev": range(60, 80), "eval": range(80, 100)}.items():
        files[part] = [f"{int(a == b)} s{a} u{8 * b + cut}" for a in members for b in members for cut in range(3, 8)]
    for file, lines in files.items():
        (tmp_path / file).write_text("\n".join(lines) + "\n")

    notebook = read_notebook("08-your-own-files")
    (settings,) = [cell for cell in notebook.cells if cell.source.startswith("TRAINING, UTT2SPK")]
    names = "TRAINING, UTT2SPK, ENROLMENTS, TESTS, ENROL_MAP, DEVELOPMENT_TRIALS, EVALUATION_TRIALS, MODEL"
    file_names = ("train.csv", "utt2spk", "rest.csv", "rest.csv", "spk2utt", "dev", "eval", "saved.npz")
    settings.source += f"\n{names} = {[str(tmp_path / file) for file in file_names]!r}"
    text = "".join(map(get_printed_text, execute_notebook(notebook).cells))
    assert "Evaluation: 2,000 trials, of which 100 are targets" in text and "✓ the command line" in text
    assert (tmp_path / "saved.npz").is_file()


def test_each_equation_passes_a_check_in_the_notebook_that_the_manual_names(run_notebook):
    for numbers, _, _, checks in parse_rows(MAP):
        for name in find_linked_notebooks(checks):
            passed = re.findall(r"^✓ .*", "".join(map(get_printed_text, run_notebook(name).cells)), re.MULTILINE)
            assert find_equations(numbers) <= find_equations("\n".join(passed)), name
