import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from explorer.errors import InputError, InputWarning
from explorer.evaluation import evaluate


def evaluate_classes(run, targets, nontargets, options=""):
    rows = [(score, "target") for score in targets] + [(score, "nontarget") for score in nontargets]
    Path("scores").write_text("".join(f"e{row} t{row} {score} {label}\n" for row, (score, label) in enumerate(rows)))
    return json.loads(run(f"eval scores --json {options}").stdout, parse_constant=pytest.fail)


def test_the_known_answers_of_a_real_score_table(run, samples):
    actual = json.loads(run(f"eval {samples}/scores/ru.2009.table.gz --json --cost 0.5,10,1 --cost 0.01").stdout)
    assert (actual["targets"], actual["nontargets"]) == (15252, 9600)
    assert [actual["eer"], actual["eer_convex_hull"]] == pytest.approx([0.07770833, 0.07738509], abs=1e-8)
    assert [actual["cllr"], actual["min_cllr"]] == pytest.approx([0.289853, 0.271323], abs=1e-6)
    costs = ("sre08", "0.5,10,1", "0.01,1,1", "voxsrc")
    assert [actual["min_dcf"][c] for c in costs] == pytest.approx(
        [0.34593062, 0.43686049, 0.67771940, 0.41533471], abs=1e-8
    )
    assert [actual["actual_dcf"][c] for c in costs] == pytest.approx(
        [0.35877872, 0.46189885, 0.73726282, 0.43312467], abs=1e-8
    )


def test_both_equal_error_rates_are_named(run):
    actual = evaluate_classes(run, [1, 3], [0, 2])
    assert (actual["eer"], actual["eer_convex_hull"]) == (0.5, 0.25)
    text = run("eval scores").stdout
    assert "EER              50.000% (interpolated)" in text
    assert "Convex-hull EER  25.000%" in text


def test_ties_and_reversed_scores(run):
    actual = evaluate_classes(run, [0, 0], [0, 0])
    assert (actual["eer"], actual["min_dcf"]["sre08"]) == (0.5, 1)
    with pytest.warns(InputWarning, match="distances"):
        assert set(evaluate_classes(run, [0], [1])["min_dcf"].values()) == {1}


def test_the_prior_is_printed_with_its_cost(run):
    actual = evaluate_classes(run, [2, 4], [3] + [0] * 99, "--cost 0.01")["min_dcf"]
    assert [actual["0.01,1,1"], actual["voxsrc"]] == pytest.approx([0.5, 0.19])
    rows = [line.split()[:5] for line in run("eval scores --cost 0.01").stdout.splitlines()]
    assert ["0.01,1,1", "0.01", "1", "1", "0.5000"] in rows
    assert ["voxsrc", "0.05", "1", "1", "0.1900"] in rows


def test_which_threshold(run):
    actual = evaluate_classes(run, [2, 4, 5, 6], [0, 1, 1.5, 3], "--cost 0.01 --false-accept 0.25 --threshold 4.5")[
        "thresholds"
    ]
    assert 2 < actual["equal_error"]["threshold"] <= 3
    assert 3 < actual["least_cost"]["0.01,1,1"]["threshold"] <= 4
    assert 1.5 < actual["false_accept"]["0.25"]["threshold"] <= 2
    assert actual["given"]["4.5"] == {"threshold": 4.5, "miss_rate": 0.5, "false_accept_rate": 0}


def test_no_nontargets(run):
    with pytest.raises(InputError, match=r"scores: .*non-target"):
        evaluate_classes(run, [1.5, 2.5], [])


@pytest.mark.parametrize(("enrol", "test"), [("s{0}", "u{1}"), ("{0}", "{1}")])
def test_intervals_from_the_key_and_a_det_plot(run, enrol, test):
    rng = np.random.default_rng(0)
    trials = [(model, utterance, model == utterance // 5) for model in range(30) for utterance in range(150)]
    Path("scores").write_text("".join(f"{enrol} {test} {rng.normal(2 * t[2])}\n".format(*t) for t in trials))
    Path("key").write_text("".join(f"{enrol} {test} {{2}}\n".format(*t) for t in reversed(trials)))
    actual = json.loads(run("eval scores --key key --intervals --json --det det.svg").stdout)
    interval = actual["intervals"]["eer"]
    assert actual["eer"] - 0.06 < interval["low"] < actual["eer"] - 0.01 < actual["eer"] + 0.01 < interval["high"]
    assert "<svg" in Path("det.svg").read_text()
    if enrol == "s{0}":
        Path("utt2spk").write_text("".join(f"u{utterance} s{utterance // 5}\n" for utterance in range(150)))
        assert (
            json.loads(run("eval scores --key key --utt2spk utt2spk --json").stdout)["intervals"] == actual["intervals"]
        )


def test_a_false_accept_rate_below_one_trial_is_rejected_and_not_a_default(run):
    targets, nontargets = np.arange(10) + 400.5, np.arange(500) + 0.5
    assert list(evaluate_classes(run, targets, nontargets)["thresholds"]["false_accept"]) == ["0.01"]
    with pytest.raises(InputError, match="1e-06 cannot be measured on 500 non-target trials"):
        run("eval scores --false-accept 0.000001")


MODELS, UTTERANCES = np.divmod(np.arange(20 * 100), 100)
IS_TARGET = MODELS == UTTERANCES // 5
SYSTEMS = dict(zip("ab", np.random.default_rng(0).normal([1.5 * IS_TARGET, 3 * IS_TARGET]), strict=True))


@pytest.fixture
def protocol(run):
    """Two score files in different row orders, and a key with the condition column ``channel``."""
    pairs = [f"s{model} u{utterance}" for model, utterance in zip(MODELS, UTTERANCES, strict=True)]
    for (name, scores), step in zip(SYSTEMS.items(), (1, -1), strict=True):
        Path(name).write_text("".join(list(map("{} {}\n".format, pairs, scores))[::step]))
    rows = map("{} {} {}\n".format, pairs, IS_TARGET, np.where(UTTERANCES % 2, "voip", "pstn"))
    Path("key").write_text("enrol test label channel\n" + "".join(rows))


def test_several_systems_are_compared_by_condition(run, protocol):
    systems = json.loads(run("eval a ./b --key key --by channel --json").stdout)["systems"]
    assert list(systems) == ["a", "./b"]
    for summary, scores in zip(systems.values(), SYSTEMS.values(), strict=True):
        assert summary["eer"] == evaluate(scores, IS_TARGET).eer
        assert summary["conditions"]["channel=voip"]["eer"] == evaluate(scores, IS_TARGET, UTTERANCES % 2).eer
    assert systems["./b"]["difference"]["eer"]["verdict"] == "better"
    rows = [line.split() for line in run("eval b a --key key --by channel").stdout.splitlines()]
    assert (rows[2][:2], rows[2][-1]) == (["a", f"{systems['a']['eer']:.3%}"], "worse")
    assert ["channel=pstn", "b", "50", "950"] in [row[:4] for row in rows]


def test_gender_and_duration_come_from_label_files(run, protocol):
    Path("utt2spk").write_text("".join(f"u{utterance} s{utterance // 5}\n" for utterance in range(100)))
    Path("spk2gender").write_text("".join(f"s{speaker} {'fm'[speaker % 2]}\n" for speaker in range(20)))
    Path("utt2dur").write_text("".join(f"u{utterance} {1 + utterance % 5}\n" for utterance in range(100)))
    Path("map").write_text("".join(f"s{speaker} u{5 * speaker + 3} u{5 * speaker + 4}\n" for speaker in range(20)))
    options = "--utt2spk utt2spk --spk2gender spk2gender --utt2dur utt2dur --enrol-map map --duration-bands 3"
    conditions = json.loads(run(f"eval a --key key --by gender --by duration {options} --json").stdout)["conditions"]
    genders = MODELS % 2 + UTTERANCES // 5 % 2
    masks = {"gender=f": genders == 0, "gender=m": genders == 2, "gender=mixed": genders == 1}
    masks |= {"duration=0-3s": UTTERANCES % 5 < 2, "duration=3s+": UTTERANCES % 5 >= 2}
    assert [(name, each["nontargets"], each.get("eer")) for name, each in conditions.items()] == [
        (name, sum(mask & ~IS_TARGET), evaluate(SYSTEMS["a"], IS_TARGET, mask).eer if any(mask & IS_TARGET) else None)
        for name, mask in masks.items()
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a short --key key", "short has no score for the trial 's0 u0'.* of key"),
        ("labelled short", "short has no score for the trial 's0 u0'.* of labelled"),
        ("labelled longer", "labelled has no score for the trial 'x y'.* of longer"),
        ("labelled relabelled", "give 1 of their trials different labels; the first is 's0 u0'"),
        ("a a --key key", "named once; got a 2 times"),
        ("a --key key --by room", "'room', but key has no such column. Its headings are enrol, test, label, channel"),
        ("a --key key --by gender", "can also come from .*spk2gender"),
        ("a --key key --duration-bands short", "--duration-bands must be numbers"),
    ],
)
def test_errors_name_the_file_or_column(run, protocol, arguments, message):
    lines = Path("a").read_text().splitlines()
    labelled = "".join(map("{} {}\n".format, lines, IS_TARGET))
    Path("short").write_text("\n".join(lines[1:]))
    Path("longer").write_text("\n".join([*lines, "x y 0.5"]))
    Path("labelled").write_text(labelled)
    Path("relabelled").write_text(labelled.replace("True", "False", 1))
    with pytest.raises(InputError, match=message):
        run(f"eval {arguments}")


def test_spoof_trials_are_counted_and_reported_apart(run):
    expected = evaluate_classes(run, [2, 4, 5, 6], [0, 1, 1.5, 3])
    Path("scores").write_text(Path("scores").read_text() + "e0 x 4.5 spoof\ne0 y 2.2 spoof\n")
    actual = json.loads(run("eval scores --json").stdout)
    spoof = actual.pop("spoof")
    assert actual == expected
    assert (spoof["trials"], spoof["eer"], spoof["eer_as_nontargets"]) == (2, 0.5, pytest.approx(0.25))
    assert spoof["pooled_thresholds"]["equal_error"]["false_accepts"] == 1
    assert ["2", "50.000%", "25.000%", "50.000%"] in [line.split() for line in run("eval scores").stdout.splitlines()]


def test_the_known_answers_of_other_tools_layouts(run, samples):
    layouts = samples.parent / "layouts"
    sre18 = json.loads(run(f"eval {layouts}/sre18/output.tsv --key {layouts}/sre18/key.tsv --by gender --json").stdout)
    female = sre18["conditions"]["gender=female"]
    assert (female["targets"], female["nontargets"], female["eer"]) == (10, 50, pytest.approx(0.12))
    for arguments in ("{0}/sasv_scores.txt", "{0}/scores --key {0}/protocol.txt"):
        actual = json.loads(run(f"eval {arguments.format(layouts / 'asvspoof')} --json").stdout)
        assert [actual["eer"], actual["spoof"]["eer_as_nontargets"]] == pytest.approx([0.15333, 0.16667], abs=1e-5)


def test_one_file_loads_no_plotting_library_or_compiler(run, protocol):
    code = (
        "import sys; from explorer.cli.app import app; "
        "app(['eval', 'a', '--key', 'key', '--by', 'channel'], standalone_mode=False); "
        "print({'holoviews', 'pandas', 'bokeh', 'matplotlib', 'numba'} & set(sys.modules))"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output.splitlines()[-1] == "set()"


def test_the_report_file_has_the_tables_command_and_checksums(run, protocol, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["program", "eval", "a b"])
    printed = run("eval a b --key key --by channel --report report.html").stdout
    page = Path("report.html").read_text()
    assert all(f">{cell}<" in page for cell in printed.splitlines()[2].split())
    assert "plda-explorer eval &#39;a b&#39;" in page
    assert all(hashlib.sha256(Path(name).read_bytes()).hexdigest() in page for name in ("a", "b", "key"))
    with pytest.raises(InputError, match="also an input"):
        run("eval a b --key key --report b")
