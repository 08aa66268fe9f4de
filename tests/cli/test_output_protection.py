"""No command replaces a file that it reads, that is read-only or that the user did not name."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from explorer import Embeddings
from explorer.errors import InputError
from explorer.files.access import open_input, protect_files
from explorer.files.atomic import atomic_write
from explorer.files.embeddings import read_embeddings, write_embeddings

SCORE = "score cosine --enrol x.ark --test x.ark --trials key"


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def input_files(run):
    write_embeddings("x.scp", Embeddings([[1.0, 0], [1, 1], [0, 1]], ids=["a", "b", "c"]))
    Path("key").write_text("a b target\na c nontarget\n")
    Path("subset.scp").write_text(Path("x.scp").read_text().splitlines()[0])


def assert_rejected(run, line, message):
    before = read_all_files()
    with pytest.raises(InputError, match=message):
        run(line)
    assert read_all_files() == before


@pytest.mark.parametrize("line", ["x.ark --out x.scp", "ark:x.ark --out x.ark", "x.ark --out missing/../x.scp"])
def test_convert_does_not_replace_its_archive(run, line):
    assert_rejected(run, f"convert {line}", r"x\.ark is also an input")


@pytest.mark.parametrize("out", ["key", "./key", "missing/../key", "symbolic", "hard", "linked/key"])
def test_an_input_is_recognised_under_any_path(run, out):
    Path("symbolic").symlink_to("key")
    Path("hard").hardlink_to("key")
    Path("linked").symlink_to(".")
    assert_rejected(run, f"{SCORE} --out {out}", "is also an input")


@pytest.mark.parametrize("name", ["dev", "subset"])
def test_an_archive_that_the_user_did_not_name_is_kept(run, name):
    write_embeddings(f"{name}.ark", read_embeddings("x.ark"))
    write_embeddings("new.ark", Embeddings([[5.0]]))
    assert_rejected(run, f"convert new.ark --out {name}.scp", rf"would also replace {name}\.ark")


def test_an_index_is_replaced_together_with_its_own_archive(run):
    write_embeddings("new.ark", Embeddings([[5.0]]))
    run("convert new.ark --out x.scp")
    assert read_embeddings("x.scp").means.tolist() == [[5.0]]


def test_a_read_only_output_is_kept(run):
    Path("scores").write_text("earlier")
    Path("scores").chmod(0o444)
    assert_rejected(run, f"{SCORE} --out scores", "scores is read-only")
    with pytest.raises(InputError, match="scores is read-only"), atomic_write("scores"):
        pass


@pytest.mark.parametrize(("out", "save"), [("new", "missing/../new"), ("earlier", "hard"), ("-", "/dev/stdout")])
def test_two_outputs_cannot_be_one_file(run, out, save):
    Path("scores").write_text("a b 1\na c 0\n")
    Path("earlier").write_text("earlier")
    Path("hard").hardlink_to("earlier")
    assert_rejected(run, f"calibrate scores --key key --out {out} --save {save}", "the same file")


def test_the_writer_rejects_undeclared_collisions():
    before = read_all_files()
    with protect_files():
        with pytest.raises(InputError, match="key is also an input"), atomic_write("key"), open_input("key"):
            pass
        with pytest.raises(InputError, match="are the same file"), atomic_write("new"), atomic_write("./new") as file:
            file.write(b"first")
    assert read_all_files() == before | {Path("new"): b"first"}


def test_a_dash_is_the_standard_output_of_the_process(run):
    run(f"{SCORE} --out scores")
    assert run(f"{SCORE} --out -").stdout == Path("scores").read_text()
    assert not Path("-").exists()


def test_a_full_disk_error_names_the_file():
    resource = pytest.importorskip("resource")
    Path("out").write_text("earlier")
    before, limits = read_all_files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as raised, atomic_write("out") as file:
            file.write(bytes(2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.filename == "out"
    assert read_all_files() == before


def test_sigterm_deletes_the_temporary_file():
    program = """
import signal
from explorer.cli import app, main
from explorer.files.atomic import atomic_write

@app.app.command()
def write():
    with atomic_write("out"):
        signal.raise_signal(signal.SIGTERM)

main()
"""
    before = read_all_files()
    assert subprocess.run([sys.executable, "-c", program, "write"], timeout=60).returncode == 128 + signal.SIGTERM
    assert read_all_files() == before


def test_version(run):
    assert run("--version").stdout.startswith("plda-explorer 0.")
