"""Runs every example that the manual shows, page by page, in an empty directory."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from explorer.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "data").rglob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def find_blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def find_console_commands(page):
    text = "".join(code for _, code in find_blocks(page, "console")).replace("\\\n", " ")
    return re.findall(r"(?:^|run )plda-explorer\b(.*)", text, re.MULTILINE)


def find_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    return re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)", prose)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def for_pages_with(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=lambda page: str(page.relative_to(ROOT)))


@for_pages_with(lambda page: find_blocks(page, "python|bash"))
def test_examples_run(page, tmp_path):
    lines = ["import subprocess as _subprocess"]
    for language, code in find_blocks(page, "python|bash"):
        lines.append(code if language == "python" else f"_subprocess.run(['bash', '-ec', {code!r}], check=True)")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-c", "\n".join(lines)]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@for_pages_with(find_console_commands)
def test_commands_that_cannot_run_here_use_known_flags(page):
    """Those fenced as ``console`` never exit, or need a corpus or a cluster."""
    group = get_command(app)
    for line in find_console_commands(page):
        words = shlex.split(line, comments=True)
        command = group.commands[words[0]] if words and not words[0].startswith("-") else group
        known = {flag for parameter in command.params for flag in parameter.opts + parameter.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line


@for_pages_with(find_links)
def test_link_targets_exist(page):
    for name, anchor in find_links(page):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in list_anchors(target), f"{name}#{anchor}"


def test_the_api_reference_is_current():
    expected = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["build_reference"]()
    assert (ROOT / "docs" / "api.md").read_text() == expected, "run: uv run python docs/make_api.py"
