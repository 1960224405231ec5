"""Which slices, classes and times are named: the same in the terminal, the JSON and the report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from noise import CASES
from report_page import Report
from sizes import sized

import streameval as se
from streameval.uncertainty.shares import RISK

BOTH = "--score", "old", "--score", "new"


def write(name="t.csv", **columns):
    pd.DataFrame(columns).to_csv(name, index=False, float_format="%.4f")


def scores(noise, signal, truth):
    return 1 / (1 + np.exp(1 - noise - signal * truth))


@pytest.fixture
def shops(cli):
    """The new model is worse in three large shops, better in the many small, and unlucky in one."""
    random = np.random.default_rng(0)
    shop = np.arange(84).repeat([4000, 2400, 1600, *[56] * 80, 14])
    truth, (noise, other) = random.random(len(shop)) < 0.3, random.normal(size=(2, len(shop)))
    signal = np.where(shop < 3, 1.5, np.where(shop == 83, -1, 2.4))
    old, new = scores(noise, 2, truth), scores(0.9 * noise + 0.44 * other, signal, truth)
    write(label=truth * 1, old=old, new=new, shop=shop, w=random.lognormal(0, 0.3, len(shop)))


def test_a_comparison_leads_with_the_slices_that_are_surely_worse(cli, shops):
    command = "compare", "t.csv", *BOTH, "--by", "shop"
    found, report = cli(*command, "--json"), Report(cli, *command)
    assert found["delta_macro_average_precision"] > 0 and "new is better" not in report.words
    assert found["verdicts"] == {"average_precision": "a is better", "f1": "a is better"}
    assert "Over all rows, in average precision, old is better" in report.opening
    assert [one["slice"] for one in found["worse_slices"]] == [0, 1, 2]
    assert [line["slice"] for line in report.table("slice")[:3]] == ["0", "1", "2"]
    words = "3 of 84 slices are surely worse in new than in old: 0, 1, 2, with 64% of the rows."
    assert words in report.opening and words in cli.out
    rows = pd.read_csv("t.csv").query("shop == 0")
    assert found["slice_changes"][0]["b_f1"] == se.evaluate(rows.label, rows.new).f1
    # The interval over rows is that without slices, and the one that gates read is as wide as ever.
    plain = cli("compare", "t.csv", *BOTH, "--json")
    for end in "delta_f1_low", "delta_f1_high":
        assert found["over_rows"][end] == pytest.approx(plain[end], abs=0.004)
    assert found["resampled"] == "rows" and found["delta_f1_high"] > 0


@pytest.mark.sampled(3, first=1)
@pytest.mark.parametrize("way", ["files", "states", "truth", "weights", "budget"])
def test_the_same_slices_are_found_however_the_models_come(cli, shops, way):
    rows = pd.read_csv("t.csv")
    for side in "old", "new":
        rows.assign(score=rows[side]).to_csv(f"{side}.csv")
        if way == "states":
            cli("eval", f"{side}.csv", "--by", "shop", "--save", f"{side}.sev")
    arguments = {
        "files": ["old.csv", "new.csv", "--by", "shop"],
        "states": ["old.sev", "new.sev"],
        "truth": ["old.csv", "new.csv", "--by", "shop", "--truth", "t.csv"],
        "weights": ["t.csv", *BOTH, "--by", "shop", "--weight", "w"],
        "budget": ["t.csv", *BOTH, "--by", "shop", "--max-bytes", "64KiB"],
    }
    found = cli("compare", *arguments[way], "--json")
    worse = {one["slice"] for one in found["worse_slices"]}
    assert {0, 1} <= worse <= {0, 1, 2} and found["verdicts"]["f1"] == "a is better"


def test_many_users_whose_rows_are_copies_get_the_verdict_of_their_own_number(cli):
    random = np.random.default_rng(1)
    truth, noise = random.random(60) < 0.5, random.normal(size=(2, 60))
    columns = {"label": truth * 1, "user": np.arange(60)}
    columns |= {"old": scores(noise[0], 2, truth), "new": scores(noise[1], 2, truth)}
    write(**{name: column.repeat(50) for name, column in columns.items()})
    found = cli("compare", "t.csv", *BOTH, "--by", "user", "--json")
    assert found["resampled"] == "groups" and set(found["verdicts"].values()) == {"unsure"}
    assert found["over_rows"]["delta_f1_low"] * found["over_rows"]["delta_f1_high"] > 0


@pytest.mark.parametrize("kind", ["classes", "labels"])
def test_a_class_whose_recall_falls_to_0_is_named_even_if_it_is_rare(cli, kind):
    names, truth = np.array(["cat", "dog", "owl", "yak"]), np.arange(4).repeat([200, 200, 40, 4])
    for side, said in ("old", truth), ("new", np.where(truth > 1, 0, truth)):
        if kind == "classes":
            total = se.Confusion()
            total.update(names[truth], names[said])
        else:  # the sides list their labels in different orders
            order = slice(None, None, 1 if side == "old" else -1)
            total = se.Multilabel(names[order])
            total.update(np.eye(4)[truth][:, order], np.eye(4)[said][:, order])
        total.save(f"{side}.sev")
    found, report = (
        cli("compare", "old.sev", "new.sev", "--json"),
        Report(cli, "compare", "old.sev", "new.sev"),
    )
    noun = "class" if kind == "classes" else "label"
    assert {one[noun]: one["worse_in"] for one in found["worse_classes"]} == {
        "owl": ["recall"],
        "cat": ["precision"],
    }
    changes = {one[noun]: one["delta_recall"] for one in found["class_changes"]}
    assert changes == {"cat": 0, "dog": 0, "owl": -1, "yak": -1}
    assert "In new.sev, recall falls to 0 for 'owl', 'yak'." in report.opening
    assert report.table(noun)[0]["recall change"] == "-1.0000"


def test_slices_that_only_have_fewer_positives_are_not_worse(cli):
    random = np.random.default_rng(0)
    group = np.arange(100).repeat(500)
    truth = random.random(len(group)) < np.geomspace(0.4, 0.02, 100)[group]
    signal = np.where(np.isin(group, [5, 20, 40]), 0.7, 2.5)
    total = se.Grouped(se.Binary())
    total.update(truth, scores(random.normal(size=len(group)), signal, truth), group=group)
    total.save("s.sev")
    found, report = cli("show", "s.sev", "--json"), Report(cli, "show", "s.sev")
    assert [one["slice"] for one in found["worse_slices"]] == [5, 20, 40]
    words = "3 of 100 slices are surely worse than the whole: 5, 20, 40."
    assert words in report.opening and words in cli.out
    assert (
        report.table("slice")[0]["share of positives"] == f"{100 * truth[group == 5].mean():.3g}%"
    )


def over_time(cli, low=(), *flags):
    """Its rows begin nine hours before the end of a day. The model is poor on the days in `low`."""
    random, time = (
        np.random.default_rng(0),
        pd.date_range("2024-02-04 15:00", "2024-03-04", freq="10min")[:-1],
    )
    truth = random.random(len(time)) < 0.2
    signal = np.where(time < "2024-02-05", 9, np.where(np.isin(time.day_of_year, low), 0.4, 3))
    write(
        time=time, label=truth * 1, score=scores(random.normal(size=len(time)) - 0.7, signal, truth)
    )
    command = "eval", "t.csv", "--time", "time", "--step", "1d", *flags
    return cli(*command, "--json"), Report(cli, *command)


@pytest.mark.parametrize(("flags", "incomplete"), [([], 1), (["--span", "7d"], 7)])
def test_an_incomplete_window_is_marked_and_is_not_the_best(cli, flags, incomplete):
    found, report = over_time(cli, [], *flags)
    assert [step["incomplete"] for step in found["series"]] == [n < incomplete for n in range(29)]
    assert cli.out.count("incomplete") == incomplete and "at 2024-02-04" not in report.opening
    assert found["changes"] == [] and "No change in F1 over time" in report.opening


@pytest.mark.sampled(3, first=1)
@pytest.mark.parametrize(
    ("low", "starts"),
    [(range(55, 99), ["02-24"]), ([45, 46], ["02-14", "02-16"]), ([63], ["03-03"])],
)
def test_a_real_fall_is_named_with_its_day(cli, low, starts):
    found, report = over_time(cli, low, "--span", "7d")
    assert [change["start"][5:10] for change in found["changes"]] == starts
    fall = found["changes"][0]
    words = "F1 falls from {before:.3f} to {after:.3f} at 2024-".format(**fall) + starts[0]
    assert fall["before"] > 0.8 and fall["after"] < 0.4
    assert words in report.opening and words in cli.out


def test_a_search_opens_with_map_and_names_its_worse_slice_and_its_fall(cli):
    random, query = np.random.default_rng(0), np.arange(600)
    grades, noise = random.random((600, 10)) < 0.2, random.normal(size=(600, 10))
    for side, is_poor in ("old", query < 0), ("new", query >= 500):
        total = se.Window(se.Grouped(se.Ranking()), span="6d", step="1d")
        scored = noise + 3 * grades * ~is_poor[:, None]
        total.update(grades * 1, scored, group=query // 100, time=query // 100 * 86_400)
        total.save(f"{side}.sev")
    found, opening = cli("show", "new.sev", "--json"), Report(cli, "show", "new.sev").opening
    assert f"MAP (mean average precision) is {found['pooled_average_precision']:.3f}" in opening
    assert [one["slice"] for one in found["worse_slices"]] == [5] and "whole: 5." in opening
    assert [change["start"][:10] for change in found["changes"]] == ["1970-01-06"]
    assert "inf" not in opening and "threshold" not in opening
    words = "1 of 6 slices is surely worse in new.sev than in old.sev: 5, with 16.7% of the queries"
    assert words in Report(cli, "compare", "old.sev", "new.sev").opening


def test_a_trec_run_opens_with_map(cli):
    Path("run.txt").write_text("1 Q0 a 1 2 r\n1 Q0 b 2 1 r\n2 Q0 b 1 1 r\n")
    Path("qrels.txt").write_text("1 0 b 1\n2 0 b 1\n")
    report = Report(cli, "eval", "run.txt", "--qrels", "qrels.txt")
    assert '"findings"><p>MAP (mean average precision) is 0.750 over 2 queries' in report.markup
    assert "-inf" not in report.words and "threshold" not in report.words


def test_rows_that_were_simulated_from_seed_0_are_paired_as_well_as_any(cli):
    old, new = (np.random.default_rng(0).random((2, 600)) < 0.5) * 1
    write(old=old, new=new)
    found = cli("compare", "t.csv", "--mean", "old", "--mean", "new", "--json")
    width = found["delta_mean_high"] - found["delta_mean_low"]
    assert width == pytest.approx(2 * 1.96 * np.std(new - old) / np.sqrt(600), rel=0.2)


def test_a_type_of_span_that_is_no_longer_found_is_named(cli):
    truth = [["B-PER", "O", "B-LOC"]] * 40
    for side, said in ("old", truth), ("new", [["B-PER", "O", "O"]] * 40):
        total = se.Spans()
        total.update(truth, said)
        total.save(f"{side}.sev")
    opening = Report(cli, "compare", "old.sev", "new.sev").opening
    assert "in old.sev: 'LOC'. In new.sev, recall falls to 0 for 'LOC'." in opening
    assert "F1 is lowest in 'LOC' (0.000)" in Report(cli, "show", "new.sev").opening


def test_a_class_of_boxes_that_gets_worse_is_named_although_the_mean_rises(cli):
    coco = Path(__file__).parents[2] / "examples" / "coco"
    for side in "old", "new":
        cli(
            "eval",
            coco / f"{side}.json",
            "--coco",
            coco / "instances.json",
            "--save",
            f"{side}.sev",
        )
    opening = Report(cli, "compare", "old.sev", "new.sev").opening
    assert "In mAP, new.sev is better" in opening and "than in old.sev: 'dog'." in opening
    old, new = (se.load(f"{side}.sev").compute() for side in ("old", "new"))
    table = se.compare(old, new).class_changes()
    assert table["class"][0] == "dog" and table["worse"].tolist() == [True, False, False]
    assert table["delta_map"][0] == new["dog"].map - old["dog"].map
    lines = {line["class"]: line for line in Report(cli, "show", "new.sev").table("class")}
    assert float(lines["dog"]["threshold"]) == new["dog"].at_iou(0.5).best_fbeta().threshold


def test_the_largest_gain_is_listed_among_many_classes():
    truth = np.arange(80).repeat(30)
    old, new = (se.evaluate(truth, y_pred=said) for said in (np.minimum(truth, 78), truth))
    lines = str(se.compare(old, new)).splitlines()
    assert any(line.startswith("79 ") and "surely better in recall" in line for line in lines)


def test_a_mean_has_no_better_side_and_a_mean_over_groups_has_a_tile(cli):
    total = se.Grouped(se.Mean())
    total.update([1, 1, 1, 0] * 10, group=[0, 1, 1, 1] * 10)
    total.save("s.sev")
    report = Report(cli, "show", "s.sev", "--metric", "macro_mean")
    assert "The mean is 0.750 over 40 values" in report.opening and "worse" not in report.words
    assert "macro mean 0.833" in report.words
    table = "label,p,g\n1,1,a\n1,1,b\n1,0,b\n"
    report = Report(cli, "--pred", "p", "--by", "g", "--metric", "groupwise_accuracy", table=table)
    assert "<h3>groupwise accuracy</h3><strong>0.750" in report.markup


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", CASES)
def test_noise_alone_is_seldom_named(name):
    random, trials = np.random.default_rng(0), sized(10, 200)
    named = sum(CASES[name](random, False) for _ in range(trials))
    assert named <= max(1, RISK * trials)
