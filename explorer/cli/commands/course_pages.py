"""Notebooks → static web pages that need no network and no server."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import nbformat
from bokeh.util.paths import static_path
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter
from nbformat import NotebookNode

from explorer.compute.progress import track
from explorer.errors import InputError
from explorer.files.atomic import atomic_write, validate_writable
from explorer.plots.course.widgets import STATIC_VARIABLE

# Bokeh includes MathJax, so no page has to fetch it.
_SCRIPTS = ("bokeh.min.js", "bokeh-mathjax.min.js")
_TEMPLATE = Path(__file__).with_name("course_page.html.j2")
# Text in the template, by which this command recognises the pages that it may replace.
_PAGE_SIGNATURE = b'Bokeh.require("models/text/mathjax/index")'
_NOTEBOOK_LINK = re.compile(r"(\]\([^():]+)\.ipynb(?=[)#])")
_INDEX = """# Speaker verification, derived and checked

Read these in order. They are a static copy of the notebooks that `plda-explorer lab` opens.

"""


def export_course(notebooks: list[Path], directory: Path) -> Path:
    """Run ``notebooks``, write their pages to ``directory`` and return the index's path. A failure writes nothing."""
    _validate_pages(["index", *(path.stem for path in notebooks)], directory)
    pages = {}
    for path in track(notebooks, "Running the notebooks"):
        try:
            pages[path.stem] = execute_notebook(nbformat.read(path, as_version=4))
        except CellExecutionError as error:
            raise InputError(f"{path} stopped with {error.ename}: {error.evalue}") from None
        except (ValueError, AttributeError, nbformat.ValidationError):
            raise InputError(f"{path} is not a notebook that Jupyter can read.") from None
    return write_pages(pages, directory)


def execute_notebook(notebook: NotebookNode, static: bool = True) -> NotebookNode:
    """Run a notebook in this interpreter's kernel, in an empty directory.

    Args:
        notebook: modified in place.
        static: make its widgets store their states, so that they respond without the kernel.

    Returns:
        ``notebook``, with its outputs.
    """
    # With no kernel directories to search, Jupyter uses the running interpreter.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), transport_encryption="auto")
    environment = os.environ | ({STATIC_VARIABLE: "1"} if static else {})
    with tempfile.TemporaryDirectory() as directory:
        client = NotebookClient(notebook, manager, record_timing=False, coalesce_streams=True)
        return client.execute(cwd=directory, env=environment, cleanup_kc=True)


def write_pages(notebooks: dict[str, NotebookNode], directory: Path) -> Path:
    """Write each executed notebook as NAME.html in ``directory``, with shared scripts, and return the index's path."""
    links = "".join(f"- [{_find_title(notebook) or name}](<{name}.html>)\n" for name, notebook in notebooks.items())
    index = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(_INDEX + links)])
    exporter = HTMLExporter(raw_template=_TEMPLATE.read_text("utf-8"), exclude_input_prompt=True)
    exporter.exclude_output_prompt = True
    files = {name: (static_path() / "js" / name).read_bytes() for name in _SCRIPTS}
    for name, notebook in ({"index": index} | notebooks).items():
        notebook.metadata["title"] = _find_title(notebook) or name
        # An exercise cannot be answered on a static page, and its self-check could reveal the answer.
        notebook.cells = [cell for cell in notebook.cells if "self-check" not in cell.metadata.get("tags", ())]
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _NOTEBOOK_LINK.sub(r"\1.html", cell.source)
            elif cell.cell_type == "code":  # Panel leaves empty outputs, which nbconvert warns of
                cell.outputs = [output for output in cell.outputs if output.get("data") != {}]
        files[f"{name}.html"] = exporter.from_notebook_node(notebook, {"scripts": _SCRIPTS})[0].encode()
    for name, content in files.items():
        with atomic_write(directory / name) as file:
            file.write(content)
    return directory / "index.html"


def _validate_pages(names: Iterable[str], directory: Path) -> None:
    """Reject a page that cannot be written, or that would replace a file that this command did not write."""
    for name in names:
        validate_writable(page := directory / f"{name}.html")
        if page.is_file() and _PAGE_SIGNATURE not in page.read_bytes():
            raise InputError(f"{page} is not a page of the course, so it is not replaced. Name another directory.")


def _find_title(notebook: NotebookNode) -> str | None:
    headings = (cell.source for cell in notebook.cells if cell.cell_type == "markdown" and cell.source[:2] == "# ")
    return next((heading[2:].partition("\n")[0] for heading in headings), None)
