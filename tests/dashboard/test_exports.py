"""Every card's CSV, Python lines and command give the same numbers, at settings other than the defaults."""

import base64
import csv
import io
import re
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

from explorer.cli.app import app
from explorer.dashboard.components.markup import format_bytes, format_seconds

SETTINGS = {
    "data": "simulated",
    "dimension": "20",
    "speaker_rank": "10",
    "seed": "3",
    "systems": "cosine,fp-switches",
    "test_duration": "2",
    "q_lambda": "false",
    "kappa": "2",
    "beta": "2",
    "gamma": "0.05",
    "pairs": "random",
    "cost": "voxsrc",
    "focus": "fp-switches",
    "threshold": "1.5",
    "vary": "test",
    "example": "4",
}
NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"


def download_csv(card):
    card.handle_request({"tool": "CSV", "number": 1})
    text = base64.b64decode(card.reply["content"]).decode("utf-8-sig")
    return card.reply["name"], list(csv.DictReader(io.StringIO(text)))


def find_missing(records, output, columns, tolerance):
    """The numbers in ``columns`` that ``output`` does not print, as they are or, for a percentage, as a fraction."""
    printed = np.sort(np.array(re.findall(NUMBER, output), float))
    missing = []
    for column in columns:
        values = np.array([record[column] for record in records if re.fullmatch(NUMBER, record[column])], float)
        candidates = np.sort(np.r_[printed, 100 * printed]) if "%" in column else printed
        is_printed = candidates.searchsorted(values + tolerance) > candidates.searchsorted(values - tolerance)
        missing += [(column, value) for value in values[~is_printed]]
    return missing


@pytest.mark.parametrize("tab", ["compare", "duration", "cost", "inside", "wpcml"])
def test_each_cards_code_prints_the_numbers_of_its_csv(open_session, tab, capsys):
    for heading, card in open_session(tab=tab, **SETTINGS).finish().items():
        name, records = download_csv(card)
        assert "simulated" in records[0]["Data"].lower(), heading
        if not heading.startswith("Growth"):
            assert name.endswith("-simulated.csv") and {"seed=3", "kappa=2"} <= set(records[0]["Settings"].split())
        for column in records[0]:
            assert "%" in column or not re.search("EER|Miss|accept", column), "rates are percentages"

        command, python = card.exports.code
        exec(python, {})
        assert find_missing(records, capsys.readouterr().out, records[0], 1e-9) == [], heading
        assert (command is None) == (tab in ("inside", "wpcml") or heading in ("DET curves", "Scores"))
        if heading.startswith("Growth"):
            assert command == "plda-explorer tables --only growth"  # times all nine systems; tested with the tables
        elif command:
            loop = re.fullmatch(r"for seconds in (.*); do (.*); done", command)
            lines = [loop[2].replace("$seconds", value) for value in loop[1].split()] if loop else [command]
            output = "".join(CliRunner().invoke(app, shlex.split(line)[1:]).stdout for line in lines)
            for pattern, tolerance in ((r"EER %", 0.0051), (r"minDCF( \(.*)?", 0.00051)):
                columns = [column for column in records[0] if re.fullmatch(pattern, column)]
                assert find_missing(records, output, columns, tolerance) == [], heading


def test_the_table_on_the_page_is_its_csv_rounded(open_session):
    card = open_session(**SETTINGS).finish()["Errors and costs"]
    for record in download_csv(card)[1]:
        assert f"<b>{float(record['EER %']):.2f}\N{NO-BREAK SPACE}%</b>" in card.parts["body"]
        assert f"<b>{float(record['minDCF']):.3f}</b>" in card.parts["body"]


def test_a_card_that_is_being_recomputed_saves_its_old_numbers_under_their_old_name(open_session):
    session = open_session(systems="plda")
    card = session.finish()["DET curves"]
    before = download_csv(card)
    session.change(**SETTINGS)
    assert download_csv(card) == before and before[0] == "det-curves.csv"
    session.finish()
    assert download_csv(card)[0] == "det-curves-simulated.csv" and download_csv(card)[1] != before[1]


def test_provisional_figures_cannot_be_downloaded(open_session):
    session = open_session(**SETTINGS | {"systems": "fp", "seed": "17"})
    card = session.cards["DET curves"]
    session.run_until(lambda: card.parts)
    card.handle_request({"tool": "CSV", "number": 1})
    assert card.parts["heading"] == "DET curves (provisional)" and card.parts["tools"] == [] and card.reply == {}
    assert "CSV" in session.finish()["DET curves"].parts["tools"]


def test_times_and_sizes_carry_units():
    texts = [*map(format_seconds, (2.78e-9, 9.996e-7, 1.5)), *map(format_bytes, (800, 41_200))]
    assert [text.split() for text in texts] == [["2.78", "ns"], ["1", "µs"], ["1.5", "s"], ["800", "B"], ["41.2", "kB"]]
