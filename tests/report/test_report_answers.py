"""What the report says. `Report` itself checks that it has all that the terminal said."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from report_page import Report

import streameval as se
from streameval.report import matrices

EXAMPLES = Path(__file__).parents[2] / "examples"
MODELS, PUMP = EXAMPLES / "models.csv", EXAMPLES / "pump.csv"
BOTH = "--score", "old", "--score", "new"
RANDOM = np.random.default_rng(0)


def slices(**counts):
    """A table with these tp, fp, fn and tn in each slice, and no tied scores."""
    lines = (
        f'{label},{score + RANDOM.random() / 10},"{name}",100\n'
        for name, four in counts.items()
        for label, score, count in zip([1, 0, 1, 0], [0.8, 0.6, 0.3, 0.1], four, strict=True)
        for _ in range(count)
    )
    return "label,score,g,w\n" + "".join(lines)


def test_a_high_accuracy_is_set_against_never_firing(cli):
    report = Report(cli, table=slices(a=(9, 10, 91, 890)) + ",,,\n")
    assert "finds 9 of the 100 positives and misses 91, with 10 false positives" in report.opening
    assert (
        "accuracy is 0.899, which is no better than flagging no row: that gets 0.900"
        in report.opening
    )
    assert re.findall(r'"tile poor"><h3>(\w+)', report.markup) == ["F1", "accuracy"]
    assert "score column 'score'" in report.opening and "skipped 1 row" in report.opening
    assert se.results.BinaryResult.precision.__doc__ in report.words


def test_a_lead_over_the_baseline_that_may_be_chance_is_called_so(cli):
    words = "accuracy is 0.901, which is not surely better than flagging no row: that gets 0.900"
    assert words in Report(cli, table=slices(a=(11, 10, 89, 890))).opening
    words = "accuracy is 0.980, where flagging no row gets 0.900"
    assert words in Report(cli, table=slices(a=(90, 10, 10, 890))).opening


@pytest.mark.parametrize("flags", [[], ["--weight", "w"]], ids=["plain", "weighted"])
def test_slices_that_are_surely_worse_lead_and_tiny_ones_come_last(cli, flags):
    tiny = {f"tiny{n}": (0, 1, 1, 1) for n in range(9)}
    table = slices(
        good=(90, 10, 10, 90), fair=(85, 12, 15, 90), **tiny, **{"<bad>": (20, 3, 30, 50)}
    )
    report = Report(cli, "--by", "g", *flags, table=table)
    assert [(line["slice"], line["verdict"]) for line in report.table("slice")] == [
        ("<bad>", "surely worse in recall"),
        ("fair", "not surely worse"),
        ("good", "not surely worse"),
        *((name, "too few to tell") for name in tiny),
    ]
    assert (
        "1 of 12 slices is surely worse than the whole: '<bad>'. 9 have too few" in report.opening
    )
    assert report.table("slice")[-1]["F1"] == "0.000" + " (0.000 to 0.793)" * (not flags)
    assert "<bad>" not in report.markup and ("by its weight" in report.opening) == bool(flags)


def test_every_line_has_the_interval_of_f1(cli):
    report = Report(cli, "--by", "g", table=slices(**{f"s{n}": (9, 2, 1, 8) for n in range(25)}))
    low, high = se.evaluate([1] * 10 + [0] * 2, [1] * 9 + [0, 1, 1]).interval("f1")
    assert {line["F1"] for line in report.table("slice")} == {f"0.857 ({low:.3f} to {high:.3f})"}
    assert "To save time, there are none for ROC AUC and AP past line 20." in report.words


def test_equal_slices_and_slices_that_are_left_out(cli):
    table = slices(a=(30, 5, 5, 60), b=(30, 5, 5, 60), c=(30, 5, 5, 59))
    assert (
        "No slice is surely worse than the whole, of 3"
        in Report(cli, "--by", "g", table=table).opening
    )
    some, none = (Report(cli, "--by", "g", "--min-count", n, table=table) for n in (100, 101))
    assert len(some.table("slice")) == 2 and "leaves out 1 slice of under 100 rows" in some.words
    assert "--min-count leaves none of the 3 slices" in none.opening


def test_a_bad_class_comes_before_many_tiny_ones(cli):
    rows = ["bad,good"] * 56 + ["bad,bad"] * 4 + ["good,good"] * 900
    rows += [f"tiny{n},good" for n in range(90)]
    report = Report(cli, "--pred", "p", table="label,p\n" + "\n".join(rows))
    first, *_, last, _ = report.table("class")
    assert (first["class"], first["verdict"]) == ("bad", "surely worse in recall")
    assert last["verdict"] == "too few to tell"
    assert "n/a for precision: there are no predicted positives." in report.words


def test_a_thousand_classes_begin_with_their_confusions_and_keep_to_few_lines(cli):
    total = se.Confusion()
    total.update([*range(1000), 7, 7, 7], [*range(1000), 900, 900, 900])
    total.save("s.sev")
    report = Report(cli, "show", "s.sev")
    assert "Most often it mistakes '7' for '900': in 75% of that class's rows." in report.opening
    assert report.tables[0][1] == ["7", "900", "3", "75%"] and report.markup.count("<tr") < 150
    ax = Figure().subplots()
    matrices.of_confusions(ax, total.compute())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["7", "900"]
    assert ax.images[0].get_array().tolist() == [[0.25, 0.75], [0, 1]]


def test_long_names_are_whole_in_gates_and_tables(cli):
    bad, good = (f"shipping_country=United\xa0{end}, payment_method=debit_card" for end in "KS")
    table = slices(**{bad: (5, 0, 25, 9), good: (30, 0, 0, 9)})
    gates = "--require", "recall>=0.5", "--require", "pooled_recall_low>=0"
    report = Report(cli, "--by", "g", *gates, table=table, status=1)
    assert [line["slice"] for line in report.table("slice")] == [bad, good] and bad in cli.err
    assert re.findall('class="message (\\w+)', report.markup) == ["failed", "notice", "met"]
    assert "resampling the 2 slices" in report.opening and "resamples whole slices" in report.words


def test_bounds_softmax_shards_and_classes_that_are_left_out(cli):
    total = se.Multiclass(["cat", "dog", "yak"], from_logits=True, max_bytes=20_000)
    total.update(RANDOM.choice(["cat", "dog"], 2000), RANDOM.normal(size=(2000, 3)))
    total.save("s.sev", shard="monday")
    low, high = cli("show", "s.sev", "--json")["macro_average_precision_bounds"]
    report = Report(cli, "show", "s.sev")
    shown = re.search(
        r"\[(\S+), (\S+)\] Certain bounds on these rows 95% interval (\S+)", report.words
    )
    assert float(shown[3]) < float(shown[1]) <= low < high <= float(shown[2]) < high + 1e-4
    assert "flagged if its softmax probability is at least" in report.words
    assert "left out of the averages of AP: 'yak'" in report.words and "'monday'" in report.opening


def test_a_state_with_a_gap_in_its_shards_says_that_it_may_be_partial(cli):
    for number in 1, 2, 4:
        se.Binary().save(f"{number}.sev", shard=f"run/{number}")
    cli("merge", "1.sev", "2.sev", "4.sev", "--expect", 4, "--allow-missing", "-o", "some.sev")
    assert cli.err.count("partial") == 1
    assert (
        "may be partial: its shards' numbering lacks 'run/3'"
        in Report(cli, "show", "some.sev").opening
    )
    cli("merge", "1.sev", "2.sev", "-o", "first.sev")
    cli("show", "first.sev")
    assert not cli.err


def test_calibration_is_for_probabilities_alone(cli):
    rows = pd.read_csv(MODELS)
    rows.assign(logit=10 * rows.new - 5).to_csv("t.csv")
    error = se.evaluate(rows.label, rows.new).calibration_error
    assert f"calibration error {error:.3f}" in Report(cli, "eval", "t.csv", "--score", "new").words
    assert "calibration" not in Report(cli, "eval", "t.csv", "--score", "logit").words
    declared = Report(cli, "eval", "t.csv", "--score", "logit", "--from-logits")
    assert "calibration" in declared.words and "each logit of 0.0 or more" in declared.opening


def test_the_steps_of_time(cli):
    command = "eval", PUMP, "--time", "time", "--step", "1d", "--span", "2d"
    report, steps = Report(cli, *command), cli(*command, "--json")["series"]
    assert "2024-03-01 00:00 to 2024-03-06 00:00 UTC · step 1d · span 2d" in report.opening
    lines = report.table("step (UTC)")[:-1]
    assert [line["F1"] for line in lines] == [f"{step['f1']:.4f}" for step in steps]
    assert [step["incomplete"] for step in steps] == [True, False, False, False, False]
    assert "to 0.727 at 2024-03-03 00:00" in report.opening
    assert "n/a for recall, AP: there are no positives." in report.words
    assert "The picture pools all slices" in Report(cli, *command, "--by", "label").words


def test_alarms_at_a_threshold(cli):
    command = "alarms", PUMP, "--incidents", EXAMPLES / "pump_incidents.csv"
    found = cli(*command, "--threshold", 0.6, "--json")
    words = "0.6 catches {caught} of 3 incidents, with {false_alarms} false alarms".format(**found)
    assert words in Report(cli, *command, "--threshold", 0.6).opening
    report = Report(cli, *command)
    assert "0.48 catches 3 of 3" in report.opening and "0.600 per day." in report.opening
    assert (
        "An alarm that is always on catches 3 of 3" in report.opening
        and "dates 2024-03-01" in report.opening
    )
    assert all(word in report.words for word in ("steps of 1m", "(rearm)", "tolerance 0s"))
    assert "_" not in report.words.replace(str(EXAMPLES), "").replace("pump_", "")


def test_an_alarm_threshold_that_another_beats_is_called_so(cli):
    command = "alarms", PUMP, "--incidents", EXAMPLES / "pump_incidents.csv", "--threshold"
    words = "0.48 does better on this data: it catches 3 of 3 incidents, with 3 false alarms"
    assert words in Report(cli, *command, 0.6).opening
    assert "better" not in Report(cli, *command, 0.74).opening


def test_a_log_of_firings_opens_with_its_noisiest_source(cli):
    flags = "--firings", "--start", "fired", "--end", "resolved", "--source", "rule"
    files = EXAMPLES / "firings.csv", "--incidents", EXAMPLES / "pump_incidents.csv"
    opening = Report(cli, "alarms", *files, *flags).opening
    assert "per day for each of 3 sources" in opening
    assert "'HighLoad', with 6 of them. It catches nothing that the others miss" in opening
    assert "dates 2024-03-01 03:00 to 2024-03-05 09:00 UTC" in opening


def test_the_page_of_a_chosen_threshold(cli):
    command = "threshold", MODELS, "--score", "new", "--where", "site != 'x'"
    report = Report(cli, *command, "--min-recall", 0.9)
    assert "A threshold of 0.174 gives a recall of at least 0.9" in report.opening
    assert [report.table("goal")[0][key] for key in ("goal", "found")] == ["as asked", "145"]
    assert "0.5 or more" not in report.words and "--where 'site != \u2026'" in report.words
    unmet = Report(cli, *command, "--min-recall", 1, "--confidence", 0.95, status=1)
    assert "No threshold gives a recall of at least 1" in unmet.opening
    assert "Which threshold? No threshold gives" in unmet.words
    assert "Flagging no row gives" in Report(cli, *command, "--top", 0).opening
    lower = "--lower-is-positive", "--positive", 0, "--fbeta", 1
    assert "A threshold of 0.514 or less gives" in Report(cli, *command, *lower).opening
    two = "threshold", MODELS, *BOTH, "--classes", "0,1", "--class", "1", "--fbeta", 1
    assert "models.csv, class 1" in Report(cli, *two).opening


def test_a_comparison_by_slices_says_where_the_new_model_is_worse(cli):
    rows = "1,.9,.9,same\n0,.1,.1,same\n1,.2,.9,up\n0,.8,.1,up\n1,.9,.2,down\n0,.1,.8,down\n"
    Path("t.csv").write_text("label,old,new,g\n" + rows + "0,.1,.1,empty\n")
    report = Report(cli, "compare", "t.csv", *BOTH, "--by", "g")
    changes = [(line["slice"], line["AP change"]) for line in report.table("slice")]
    assert changes == [("down", "-0.5000"), ("same", "0.0000"), ("up", "+0.5000"), ("empty", "n/a")]
    assert "Each slice has too few cases to tell" in report.opening


def test_each_side_of_a_comparison_has_its_own_random_guess(cli):
    rows, report = pd.read_csv(MODELS), Report(cli, "compare", MODELS, *BOTH, "--metric", "recall")
    for side in "old", "new":
        assert f"gets {(rows[side] >= 0.5).mean():.3f} in place of {side}" in report.words


@pytest.mark.parametrize(
    ("positives", "answer"),
    [(6, "no bin is surely off"), (18, "Of 20 rows with scores near 0.300, 90% are positive")],
)
def test_a_small_calibration_error_does_not_hide_a_wrong_bin(cli, positives, answer):
    rows = ["0,0"] * 1000 + ["1,0.3"] * positives + ["0,0.3"] * (20 - positives)
    assert answer in Report(cli, table="label,score\n" + "\n".join(rows)).words


def test_one_unlikely_positive_is_no_proof_against_calibration(cli):
    table = "label,score\n1,0.0005\n" + "0,0.0005\n" * 99
    assert "no bin is surely off" in Report(cli, table=table).words


def test_weights_without_scores_say_that_nothing_is_tested(cli):
    table = "label,p,g,w\n1,1,a,2.5\n0,0,a,1\n1,0,b,9\n0,0,b,1\n"
    report = Report(cli, "--pred", "p", "--by", "g", "--weight", "w", table=table)
    assert "No slice can be tested" in report.opening and "'b' loses the most" in report.opening


@pytest.mark.parametrize(
    ("gate", "shown"), [(">0.5", "0.6667"), ("<0.6667", "0.66667"), ("<0.66667", "0.666667")]
)
def test_a_gate_has_as_many_digits_as_tell_it_from_its_limit(cli, gate, shown):
    cli("--require", f"recall{gate}", table="label,score\n1,1\n1,1\n1,0\n")
    assert cli.err.strip().endswith(f"it is {shown}")


def test_a_comparison_names_its_sides_and_speaks_of_no_groups(cli):
    found, report = cli("compare", MODELS, *BOTH, "--json"), Report(cli, "compare", MODELS, *BOTH)
    assert (
        "In F1, new is better: new gets {b_f1:.4f}, and old {a_f1:.4f}".format(**found)
        in report.opening
    )
    assert found["verdicts"]["f1"] == "b is better" and (found["a"], found["b"]) == ("old", "new")
    for rows in 1, 4:
        pd.read_csv(MODELS)[:rows].to_csv("few.csv")
        words = Report(cli, "compare", "few.csv", *BOTH, "--require", "b_f1_low>2", status=1).words
        assert not re.search("group|pooled|slice", words + report.words)


@pytest.mark.parametrize(
    "flags",
    [
        ["--by", "g"],
        ["--pred", "g", "--by", "w", "--weight", "score"],
        ["--score", "score", "--score", "w", "--classes", "0,1", "--by", "g", "--weight", "score"],
        ["--label", "label", "--label", "other", "--score", "score", "--score", "w", "--by", "g"],
        ["--time", "w", "--step", "1d", "--time-format", "%s"],
    ],
)
@pytest.mark.parametrize("rows", ["", "0,0.2,1,0,0\n", "1,0.9,1,1,0\n0,0.2,0,1,1\n"])
def test_next_to_no_rows(cli, flags, rows):
    report = Report(cli, *flags, "--save", "s.sev", table="label,score,g,w,other\n" + rows)
    assert "nan" not in report.words.split() and ("There are no rows." in report.opening) == (
        not rows
    )
