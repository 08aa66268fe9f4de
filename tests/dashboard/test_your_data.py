"""The Your data tab, without a browser."""

import asyncio
import csv
import gc
import gzip
import hashlib
import io
import json
import re
import shlex
import weakref
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from explorer.cli.app import app
from explorer.dashboard.tabs.your_data import system_cards
from explorer.experiments.example_files import make_example_embeddings, make_example_protocol, make_example_scores
from tests.dashboard.test_exports import download_csv, find_missing

HTML = "<img src=x onerror=alert(1)>"
INPUT_CARDS = {"What do you have?", "Files"}


class TabDriver:
    """Operates the tab of an offline session through its widgets and its cards' requests."""

    def __init__(self, session, section):
        self.session = session
        self.chooser = session.finish()["What do you have?"]
        self.send_input("What do you have?", "section", section)

    @property
    def cards(self):
        return {heading: card for heading, card in self.session.finish().items() if card.visible}

    def send_input(self, heading, name, value=""):
        self.cards[heading].handle_request({"input": name, "value": value})
        return self

    def drop(self, files, role=""):
        for name, content in files.items():
            self.chooser.content.handle_request({"name": name, "role": role})
            self.chooser.content.dropper.value = {name: content}
        return self

    def set_field(self, label, text):
        next(field for field in self.cards["Files"].content if field.label == label).value = text
        return self

    def get_body(self, heading):
        return self.cards[heading].parts["body"].replace("\N{NO-BREAK SPACE}", " ")

    def get_file_names(self):
        """Role → the names in its row."""
        names = {}
        for role, name in re.findall(r'name="remove" value="(\w+)/([^"]*)"', self.get_body("Files")):
            names.setdefault(role, []).append(name)
        return names

    def get_records(self, heading):
        return download_csv(self.cards[heading])[1]

    def download(self, heading, index=0):
        button = self.cards[heading].content[index]
        return button.filename, asyncio.run(button.callback()).getvalue()


@pytest.fixture
def open_section(open_session):
    return lambda section, **query: TabDriver(open_session(tab="your-data", **query), section)


@pytest.fixture
def save_files(tmp_path, monkeypatch):
    """Write name → content to the working directory, where the cards' code expects it."""
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, content in files.items():
            Path(name).write_bytes(content)
        return files

    return write_files


def get_contents(example):
    return {file.name.removeprefix("simulated-"): file.data for file in example.values()}


def format_trials(line_format, count=40):
    """Every fourth trial is a target, and scores higher on average."""
    lines = (
        line_format.format(n=n, score=n % 7 + 3.5 * (n % 4 == 0), bit=int(n % 4 == 0), side="ab"[n % 3 == 0])
        for n in range(count)
    )
    return "".join(f"{line}\n" for line in lines).encode()


def run_command(command):
    result = CliRunner().invoke(app, shlex.split(command)[1:])
    assert result.exit_code == 0, (command, result.output, result.exception)
    return result.stdout


def get_report_body(html):
    """The tables of an HTML report, before the command and the checksums."""
    return re.findall(r"<table>.*?</table>", html.partition("<h2>Provenance")[0], re.DOTALL)


def assert_python_reproduces_cards(cards, capsys):
    for heading, card in cards.items():
        if heading in INPUT_CARDS:
            continue
        python, records = card.exports.code[1], download_csv(card)[1]
        exec(python, namespace := {})
        output = re.sub(r"(?<=\d),(?=\d{3})", "", capsys.readouterr().out)
        if name := re.search(r'"(\w+\.png)"', python):
            assert Path(name[1]).read_bytes().startswith(b"\x89PNG")
            assert list(namespace["report"].scores) == list(dict.fromkeys(each["System"] for each in records))
        else:
            columns = [column for column in records[0] if column not in ("Enrolment", "Test")]
            assert find_missing(records, output, columns, 6e-4) == [], heading


def test_embeddings_that_plda_cannot_train_on_are_announced_as_such(open_section):
    rng, speakers = np.random.default_rng(0), np.arange(40).repeat(10)
    vectors = rng.normal(size=(40, 512))[speakers] + 2 * rng.normal(size=(400, 512))
    np.savez(content := io.BytesIO(), embeddings=vectors, speakers=speakers.astype(str))
    tab = open_section("embeddings").drop({"few.npz": content.getvalue()})
    statuses = dict(re.findall(r">([\w-]+)</th><td[^>]*>(On|Off)", tab.get_body("Your embeddings")))
    assert (statuses["plda"], statuses["plda-shrinkage"], statuses["cosine"]) == ("Off", "On", "On")
    systems = tab.session.view.settings.systems
    assert "plda-shrinkage" in systems and "plda" not in systems


def test_label_files_reach_the_other_tabs_and_their_code(open_section, save_files, capsys):
    files = get_contents(make_example_embeddings())
    ids = [line.split()[0] for line in files["utt2spk"].decode().splitlines()]
    files["utt2session"] = "".join(f"{id_} session{index // 2}\n" for index, id_ in enumerate(ids)).encode()
    tab = open_section("embeddings").drop(save_files(files))
    assert len(tab.get_file_names()) == len(files)
    assert f"{len(ids) // 2:,}; no trial is within one" in tab.get_body("Your embeddings")

    card = tab.session.finish(tab="compare", systems="plda,fp-gly")["Errors and costs"]
    (command, python), records = card.exports.code, download_csv(card)[1]
    exec(python, {})
    for output in (capsys.readouterr().out, run_command(f"{command} --json")):
        assert find_missing(records, output, ["EER %", "EER % low", "minDCF"], 1e-9) == []


@pytest.mark.parametrize(("key_name", "order"), [("veri_test2.txt", 1), ("list.txt", -1)])
def test_a_key_does_not_replace_the_scores(open_section, key_name, order):
    files = {"result.txt": format_trials("{score} e{n} t{n}"), key_name: format_trials("{bit} e{n} t{n}")}
    tab = open_section("scores").drop(dict(list(files.items())[::order]))
    assert tab.get_file_names() == {"scores": ["result.txt"], "key": [key_name]}
    assert "10 targets, 30 non-targets" in tab.cards["Error rates"].parts["caption"]


def test_a_file_is_replaced_only_by_its_namesake_or_a_drop_on_its_row(open_section):
    tab = open_section("embeddings").drop({"a.ark": b"1"}).drop({"b.ark": b"2"})
    assert tab.get_file_names() == {"vectors": ["a.ark"]}
    assert "b.ark was not added: “Embeddings” already has a.ark" in tab.get_body("Files")
    assert tab.drop({"b.ark": b"2"}, role="vectors").get_file_names() == {"vectors": ["b.ark"]}
    assert "b.ark, 3 B" in tab.drop({"b.ark": b"123"}).get_body("Files")

    tab.send_input("What do you have?", "section", "scores")
    for line_format in ("e{n} t{n} {score} {bit}", "e{n} t{n} 1{score} {bit}", "e{n} t{n} {score} {bit}"):
        tab.drop({"scores": format_trials(line_format)})
    assert tab.get_file_names() == {"scores": ["scores", "scores (2)"]}
    assert tab.send_input("Files", "remove", "scores/scores").get_file_names() == {"scores": ["scores (2)"]}


def test_simulated_files_are_labelled_and_never_mixed_with_the_users(open_section):
    tab = open_section("scores").send_input("Files", "example")
    assert all("simulated" in tab.cards[heading].parts["heading"] for heading in tab.cards.keys() - INPUT_CARDS)
    assert {"Conditions", "Paired differences"} <= tab.cards.keys()
    assert tab.cards["Error rates"].content[0].filename == "simulated-report.html"
    assert tab.drop({"mine": format_trials("e{n} t{n} {score} {bit}")}).get_file_names() == {"scores": ["mine"]}
    assert tab.cards["Error rates"].parts["heading"] == "Error rates"


def test_the_code_of_score_files_reproduces_every_card_and_download(open_section, save_files, capsys):
    files = save_files(get_contents(make_example_scores()))
    tab = open_section("scores", cost="voxsrc").drop(files).set_field("Conditions", "gender")
    cards = tab.send_input("Thresholds", "rate", "5").send_input("Calibration", "system", "plda.scores").cards
    assert {"Conditions", "Paired differences", "Tippett plot", "Bayes error", "Cross-entropy"} <= cards.keys()
    assert_python_reproduces_cards(cards, capsys)

    (command,) = {card.exports.code[0] for card in cards.values() if card.exports.code} - {
        None,
        cards["Calibration"].exports.code[0],
    }
    assert json.loads(tab.download("Error rates", 1)[1]) == json.loads(run_command(f"{command} --json"))
    html = tab.download("Error rates")[1].decode()
    assert get_report_body(html) == get_report_body(Path("report.html").read_text())
    assert "false accepts at most 5%" in html and hashlib.sha256(files["key.txt"]).hexdigest() in html

    slope, offset = tab.get_records("Calibration")[:2]
    assert slope["System"] == "plda.scores"
    assert find_missing([slope, offset], run_command(cards["Calibration"].exports.code[0]), ["Calibrated"], 1e-5) == []


def test_a_condition_of_nists_key_has_its_known_error_rate(open_section, shared):
    files = {name: (shared / "layouts" / "sre18" / name).read_bytes() for name in ("output.tsv", "key.tsv")}
    tab = open_section("scores").drop(files).set_field("Conditions", "gender")
    (female,) = [record for record in tab.get_records("Conditions") if record["Condition"] == "gender=female"]
    assert [float(female[column]) for column in ("Targets", "Non-targets", "EER %")] == pytest.approx([10, 50, 12])
    assert re.search("“Conditions”.*accent", tab.set_field("Conditions", "accent").get_body("Error rates"))


def test_a_protocol_is_reported_by_condition_and_reproduced_by_its_code(open_section, save_files, capsys):
    tab = open_section("protocol", cost="voxsrc").drop(save_files(get_contents(make_example_protocol())))
    tab.set_field("Conditions", "gender").session.finish()
    tab.session.finish(systems="cosine,plda,fp-y")
    assert "fp-y is left out" in tab.get_body("Error rates")
    rows = [(record["Condition"], record["System"]) for record in tab.get_records("Conditions")]
    assert rows == [(f"gender={gender}", name) for gender in "fm" for name in ("cosine", "plda")]
    assert_python_reproduces_cards({name: tab.cards[name] for name in ("Error rates", "Conditions")}, capsys)

    run_command(tab.cards["Conditions"].exports.code[0])
    html = tab.download("Error rates")[1].decode()
    assert get_report_body(html) == get_report_body(Path("report.html").read_text())

    expected = {record["System"]: record["EER %"] for record in tab.get_records("Error rates")}
    records = download_csv(tab.session.finish(tab="compare")["Errors and costs"])[1]
    assert {record["System"]: record["EER %"] for record in records} == expected


@pytest.mark.parametrize("is_large", [False, True])
def test_calibrated_scores_keep_the_side_of_the_call(open_section, monkeypatch, is_large):
    monkeypatch.setattr(system_cards, "_MAX_UNCOMPRESSED_ROW_COUNT", 39 if is_large else 40)
    monkeypatch.setattr("explorer.dashboard.tabs.your_data.tables._BLOCK_ROW_COUNT", 16)
    content = b"enrol,test,side,score,label\n" + format_trials("e{n},=t{n},{side},{score},{bit}")
    tab = open_section("scores").drop({"nist.csv": content})
    name, content = tab.download("Calibration")
    assert name == "calibrated-scores.csv" + ".gz" * is_large
    records = list(csv.DictReader(io.StringIO((gzip.decompress(content) if is_large else content).decode("utf-8-sig"))))
    assert [(each["Test"], each["Side"]) for each in records] == [(f"'=t{n}", "ab"[n % 3 == 0]) for n in range(40)]
    slope, offset = (float(record["Calibrated"]) for record in tab.get_records("Calibration")[:2])
    scores, ratios = np.array([(each["Score"], each["Log-likelihood ratio"]) for each in records], float).T
    assert ratios == pytest.approx(slope * scores + offset)


def test_a_rate_that_cannot_be_measured_is_explained(open_section):
    tab = open_section("scores").drop(
        {"two-columns": format_trials("{score} {bit}").replace(b" 1\n", b" target\n").replace(b" 0\n", b" nontarget\n")}
    )
    assert "30 non-targets are too few to measure a rate of 1 %" in tab.get_body("Thresholds")
    assert "these trials have no ids" in tab.get_body("Error rates")
    assert "false accepts at most 10%" in tab.send_input("Thresholds", "rate", "10").get_body("Thresholds")
    assert "between 0 and 100 %" in tab.send_input("Thresholds", "rate", "200").get_body("Thresholds")


@pytest.mark.parametrize("change", ["forget", "error", "section"])
def test_no_result_or_download_outlives_its_files(open_section, change):
    tab = open_section("scores").drop({"private": format_trials("e{n} t{n} {score} {bit}")})
    assert len(tab.cards["Error rates"].content) == 2 and len(tab.cards["Calibration"].content) == 1
    evaluation = weakref.ref(tab.cards["Scores"].exports.table.args[0])
    if change == "forget":
        tab.send_input("Files", "forget")
    elif change == "error":
        tab.drop({"key": b"e0 t0 maybe\n"})
    else:
        tab.send_input("What do you have?", "section", "protocol")

    # Before the next job has drawn anything.
    cards = tab.session.cards
    assert [heading for heading, card in cards.items() if card.parts["tools"]] == []
    assert len(cards["Error rates"].content) == len(cards["Calibration"].content) == 0
    assert "private" not in str(cards["DET curves"].content.object.select_one({"name": "curves"}).data_source.data)
    assert tab.cards.keys() == {*INPUT_CARDS, "Error rates"}
    gc.collect()
    assert (evaluation() is None) == (change != "section")


def test_forgetting_one_sections_files_keeps_the_other_sections_data_set(open_section):
    tab = open_section("embeddings").send_input("Files", "example")
    assert "now work on simulated-vectors.txt" in tab.get_body("Your embeddings")
    tab.send_input("What do you have?", "section", "protocol").drop({"trials": b"1"}).send_input("Files", "forget")
    assert tab.session.bridge.state["source"] == "own"
    tab.send_input("What do you have?", "section", "embeddings").send_input("Files", "forget")
    assert tab.session.bridge.state["source"] == "bundled"


def test_users_text_stays_text(open_section, save_files, capsys):
    name = f"-=1+1 '$x^$' {HTML}"
    content = b"enrol,test,score,label,room\n" + format_trials(HTML + "{n},=t{n},{score},{bit},{side}" + HTML)
    tab = open_section("scores").drop(save_files({name: content, "b": content})).set_field("Conditions", "room")
    for heading, card in tab.cards.items():
        assert "<img" not in json.dumps(card.parts), heading
    assert all("&lt;img" in tab.get_body(heading) for heading in ("Files", "Conditions", "Worst trials", "Calibration"))
    assert "<img" not in tab.download("Error rates")[1].decode()
    assert tab.get_records("Error rates")[0]["System"] == f"'{name}"
    command, python = tab.cards["Error rates"].exports.code
    exec(python, {})
    assert name in capsys.readouterr().out and name in run_command(command)


def test_an_upload_never_names_a_file_on_the_server(open_section, tmp_path):
    (archive := tmp_path / "real.ark").write_bytes(make_example_embeddings()["vectors"].data)
    tab = open_section("embeddings").drop({"xvector.scp": f"utt0 {archive}:5\n".encode()})
    assert re.search('role="alert">xvector.scp.*other files', tab.get_body("Your embeddings"))


def test_two_recordings_give_the_numbers_of_their_code(open_section, samples, save_files, capsys):
    files = {path.name: path.read_bytes() for path in sorted((samples / "audio").glob("2412-*.flac"))}
    tab = open_section("recordings").drop(save_files(files))
    assert tab.get_body("Same speaker?").count("favours one speaker") == 2
    exec(tab.cards["Second by second"].exports.code[1], {})
    records = tab.get_records("Second by second")
    assert find_missing(records, capsys.readouterr().out, records[0], 1e-6) == []

    soundfile.write(content := io.BytesIO(), np.zeros(4000 * 601), 4000, format="FLAC")
    assert re.search("long.flac.*600", tab.drop({"long.flac": content.getvalue()}, "second").get_body("Same speaker?"))
    assert "Second by second" not in tab.cards
