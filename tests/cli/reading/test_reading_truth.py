"""Truth in another file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.cli.reading import chunks
from streameval.cli.reading.formats import streams
from streameval.cli.reading.joining import keyed

TRUTH = "id,label,site\n1,1,a\n2,0,a\n3,1,b\n4,0,b\n"
SCORES = "id,score\n4,0.1\n3,0.9\n2,0.7\n1,0.2\n"
JOINED = "eval", "p.csv", "--truth", "t.csv", "--on", "id"


def write(predictions=SCORES, truth=TRUTH):
    Path("p.csv").write_text(predictions)
    Path("t.csv").write_text(truth)


def test_two_files_are_not_stacked_in_silence(cli):
    write("id,label\n1,0\n2,1\n3,1\n4,0\n")
    assert "--truth" in cli("eval", "t.csv", "p.csv", "--pred", "label", status=2)
    for command in JOINED, JOINED[:-2]:
        found = cli(*command, "--pred", "label", "--json")
        assert (found["count"], found["accuracy"], cli.err) == (4, 0.5, "")
    assert "itself" in cli("eval", "t.csv", "--truth", "t.csv", "--pred", "label", status=2)
    assert "must name a key" in cli(*JOINED[:-1], "label", "--pred", "label", status=2)
    write()
    for files in ["t.csv", "p.csv"], ["p.csv"]:
        assert "--truth" in cli("eval", *files, status=2)
    assert "pass --on id" in cli(*JOINED[:-2], status=2)
    assert cli(*JOINED[:-2], "--row-by-row", "--json")["roc_auc"] == 0.25
    assert cli(*JOINED, "--json")["average_precision"] == pytest.approx(5 / 6)
    assert cli("threshold", *JOINED[1:], "--min-recall", 1, "--json")["threshold"] == 0.2
    assert "overwrite" in cli(*JOINED, "--save", "t.csv", status=2)


@pytest.mark.parametrize("keys", [[], ["--on", "user", "--on", "item"]])
def test_a_join_gives_the_state_of_one_table(cli, monkeypatch, keys):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"user": np.arange(60) // 6, "item": list("aébcde") * 10})
    rows = rows.assign(label=random.integers(0, 2, 60), score=random.random(60, np.float32))
    rows = rows.assign(w=random.random(60, np.float32), site=rows.user % 3)
    rows.to_parquet("all.parquet")
    rows[["user", "item", "label", "w"]].astype({"user": float}).to_parquet("t.parquet")
    own = rows[["user", "item", "score", "site"]].astype({"score": float})
    (own.sample(frac=1, random_state=0) if keys else own).to_csv("p.csv")
    flags = "--by", "site", "--weight", "w", "--save"
    cli("eval", "all.parquet", *flags, "all.sev")
    monkeypatch.setattr(streams, "PIECE_CHARACTERS", 500)
    monkeypatch.setattr(streams, "HEAD_CHARACTERS", 10)
    monkeypatch.setattr(streams, "CHARACTERS_PER_COLUMN", 0)
    monkeypatch.setattr(chunks, "_FEW_ROWS", 1)
    monkeypatch.setattr(keyed, "_ROWS_AT_ONCE", 25)
    cli("eval", "p.csv", "--truth", "t.parquet", *keys, *flags, "joined.sev")
    assert Path("joined.sev").read_bytes() == Path("all.sev").read_bytes()


def test_rows_that_do_not_pair_up_are_counted_and_shown(cli):
    write(SCORES + "3,0.5\n")
    assert "repeat 1 key, such as id '3' at p.csv: row 5 (line 6)" in cli(*JOINED, status=2)
    assert "have 5 rows and the truth has 4 rows" in cli(*JOINED[:-2], "--row-by-row", status=2)
    write(truth=TRUTH + "1,0,a\n2,0,a\n")
    assert "truth repeats 2 keys" in cli(*JOINED, status=2)
    write(SCORES + "7,0.5\n,0.5\n", TRUTH + "5,1,b\n6,0,b\n,1,b\n")
    message = cli(*JOINED, status=2)
    assert "no truth for 2 rows of predictions, such as id '7' at p.csv: row 5" in message
    assert "no prediction for 3 rows of truth, such as id '5' at t.csv: row 5" in message
    assert "--drop-missing" in message and "--count-missed" in message
    assert "--drop-missing" not in cli(*JOINED, "--drop-missing", status=2)
    found = cli(*JOINED, "--drop-missing", "--count-missed", "--by", "site", "--json")
    assert [(p["tp"], p["fn"], p["tn"]) for p in found["parts"]] == [(0, 1, 0), (1, 2, 1)]
    for told in "2 rows with no truth", "1 row with a negative label", "2 rows with no prediction":
        assert told in cli.err
    write("id,score\na1,0.5\n")
    assert "no truth for 1 row" in cli(*JOINED, "--drop-missing", "--count-missed", status=2)
    write(truth=TRUTH.replace("3,1", "3,"))
    assert "t.csv: row 3 (line 4), column 'label': the field is empty" in cli(*JOINED, status=2)


def test_an_empty_line_in_a_single_column_keeps_its_place(cli):
    write("score\n0.9\n\n0.1\n\n", "label\n1\n1\n0\n")
    assert "row 2 (line 3)" in cli(*JOINED[:-2], status=2)
    found = cli(*JOINED[:-2], "--count-missed", "--json")
    assert [found[key] for key in ("tp", "fn", "fp", "tn")] == [1, 1, 0, 1]
    write("0.9\n0.1\n", "1\n0\n")
    assert cli(*JOINED[:-2], "--no-header", "--json")["accuracy"] == 1


def test_where_applies_to_the_file_that_has_its_columns(cli):
    write("id,score\n1,0.9\n2,0.1\n")
    assert cli(*JOINED, "--where", "site = 'a'", "--json")["count"] == 2
    write("model,id,score\n" + "".join(f"{m},{n},0.{n}\n" for m in "xy" for n in range(1, 5)))
    assert cli(*JOINED, "--where", "model = 'x'", "--json")["count"] == 4
    assert "--where" in cli(*JOINED, "--where", "absent = 1", status=2)


@pytest.mark.parametrize(
    ("condition", "counts"),
    [
        ("site = 'a'", [0, 1, 1, 0]),
        ("site = 'b'", [1, 0, 0, 1]),
        ("score > 0.5", [1, 0, 1, 0]),
    ],
)
def test_where_on_either_file_leaves_out_the_partner_by_position(cli, condition, counts):
    write("score\n0.2\n0.7\n0.9\n0.1\n")
    found = cli(*JOINED[:-2], "--where", condition, "--json")
    assert [found[key] for key in ("tp", "fn", "fp", "tn")] == counts
    assert "--where left out 2 rows" in cli.err


def test_a_missed_row_is_a_false_negative_and_no_false_positive(cli):
    table = "label,pred,g,t\ncat,cat,a,0\ndog,,a,0\ncat,cat,b,0\ndog,dog,b,99999\n"
    assert "--count-missed" in cli("--pred", "pred", table=table, status=2)
    flags = "--pred", "pred", "--count-missed", "--json"
    found = cli(*flags, "--metric", "linear_kappa", "--metric", "accuracy_low", table=table)
    assert (found["count"], found["accuracy"], found["micro_precision"]) == (4, 0.75, 1)
    assert [(p["fn"], p["fp"], p["tn"]) for p in found["parts"]] == [(0, 0, 2), (1, 0, 2)]
    assert found["linear_kappa"] is None and "1 row with no prediction" in found["summary"]
    as_a_class = se.evaluate(list("cdcd"), y_pred=list("c?cd"))
    assert found["mcc"] == pytest.approx(as_a_class.mcc)
    table += "owl,NA,b,0\n"
    for more in [], ["--by", "g"], ["--time", "t", "--step", "1d"]:
        found = cli(*flags, *more, "--save", "s.sev", table=table)
        assert found.get("pooled_accuracy", found.get("accuracy")) == 0.6
        assert cli("show", "s.sev", "--json") == found
    assert b'"format":2' in Path("s.sev").read_bytes().replace(b" ", b"")

    rows = [(0, [0.8, 0.2]), (1, None), (1, [0.3, 0.7]), (0, None), (0, [0.9, 0.1])]
    lines = "".join(json.dumps({"label": y, "score": s}) + "\n" for y, s in rows)
    found = cli("--count-missed", "--json", "--metric", "macro_f1_low", table=lines)
    assert [p["average_precision"] for p in found["parts"]] == pytest.approx([2 / 3, 1 / 2])
    assert found["accuracy"] == 0.6 and found["macro_f1_low"] < 0.5
    lines = '{"label": [1, 0], "score": [0.9, 0.2]}\n{"label": [1, 1], "score": null}\n'
    found = cli("--count-missed", "--json", table=lines)
    assert [(p["tp"], p["fn"], p["fp"]) for p in found["parts"]] == [(1, 1, 0), (0, 1, 0)]


def test_missed_positives_give_the_state_of_add_missed(cli):
    total = se.Binary()
    total.update([1, 0], [0.9, 0.2])
    total.add_missed(1)
    cli("--count-missed", "--save", "s.sev", table="label,score\n1,0.9\n0,0.2\n1,\n0,\n")
    assert Path("s.sev").read_bytes() == total.to_bytes()


def test_two_models_with_one_truth_are_paired(cli):
    rows = pd.read_csv(Path(__file__).parents[3] / "examples" / "models.csv").rename_axis("id")
    rows[["label"]].to_csv("t.csv")
    for name in "old", "new":
        rows[name].rename("score")[::-1].to_csv(f"{name}.csv")
        rows.assign(score=rows[name]).to_csv(f"whole_{name}.csv")
    command = "compare", "old.csv", "new.csv", *JOINED[2:], "--json"
    paired, apart = cli(*command), cli("compare", "whole_old.csv", "whole_new.csv", "--json")
    assert paired["paired"] and paired["delta_f1"] == apart["delta_f1"]
    assert paired["delta_f1_low"] > apart["delta_f1_low"] + 0.01
    rows["new"].rename("score")[200:].to_csv("new.csv")
    assert cli(*command, "--count-missed")["paired"]


def test_arrays_are_taken_whole(cli):
    np.save("scores.npy", np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], ">f4"))
    np.save("one.npy", np.array([0.2, 0.9], np.float16))
    np.save("classes.npy", [0, 2])
    np.savez("named.npz", names=list("abc"), label=[0, 2])
    assert cli("eval", "scores.npy", "--truth", "named.npz", "--json")["accuracy"] == 1
    np.save("flags.npy", [False, True])
    np.save("marks.npy", [[1, 0, 0], [0, 1, 1]])
    found = cli("eval", "scores.npy", "--truth", "classes.npy", "--json")
    assert (found["classes"], found["accuracy"], cli.err) == ([0, 1, 2], 1, "")
    assert cli("eval", "one.npy", "--truth", "flags.npy", "--json")["tp"] == 1
    assert cli("eval", "scores.npy", "--truth", "flags.npy", "--score", 3, "--json")["tp"] == 1
    assert cli("eval", "scores.npy", "--truth", "marks.npy", "--json")["micro_f1"] == 0.8


def test_the_published_counts_of_an_ecg_model(cli, data):
    truth = data / "ecg" / "gold_standard.csv"
    thresholds = dict(zip(pd.read_csv(truth), [0.124, 0.07, 0.05, 0.278, 0.39, 0.174], strict=True))
    flags = [flag for name, t in thresholds.items() for flag in ("--label", name, "--threshold", t)]
    found = cli("eval", data / "ecg" / "model_1.npy", "--truth", truth, *flags, "--json")
    published = pd.read_csv(
        data / "ecg" / "confusion_matrices.csv", header=[0, 1], index_col=[0, 1]
    )
    for part in found["parts"]:
        counts = published["DNN"].loc[part["class"]].to_numpy().ravel().tolist()
        assert [part[key] for key in ("tn", "fp", "fn", "tp")] == counts
    assert len(found["parts"]) == 6


def test_ids_in_another_order_are_noticed_in_any_column(cli):
    truth = pd.DataFrame({"label": [1, 0], "site": "a", "image_id": ["x", "y"]})
    own = truth.drop(columns="label").assign(score=[0.9, 0.1])
    write(own[::-1].to_csv(), truth.to_csv())
    assert "pass --on image_id" in cli(*JOINED[:-2], status=2)
    write(own.set_axis([7, 3]).to_csv(), truth.to_csv())
    cli(*JOINED[:-2])
    assert cli.err == ""


@pytest.mark.parametrize("name", ["ID", "Id", "row_id", "file"])
def test_a_key_with_another_name(cli, name):
    write(SCORES.replace("id", name))
    assert f"--on {name}=id" in cli(*JOINED[:-2], status=2)
    assert cli(*JOINED[:-1], f"{name}=id", "--json")["roc_auc"] == 0.75


def test_another_label_is_no_key(cli):
    write("a,b\n1,1\n0,0\n1,0\n0,1\n", "a,b\n0,1\n0,1\n1,0\n1,0\n")
    found = cli(*JOINED[:-2], "--label", "b", "--pred", "b", "--json")
    assert (found["accuracy"], cli.err) == (0.5, "")


def test_keys_that_lost_their_zeros_are_not_blamed_on_missing_rows(cli):
    write("id,score\n7,0.9\n100,0.1\n", "id,label\n007,1\n100,0\n")
    message = cli(*JOINED, status=2)
    assert "as in '7' and '007'" in message and message.startswith("streameval: leading zeros")
    assert "leading zeros" in cli(*JOINED, "--drop-missing", "--count-missed", status=2)
    write("id,score\n7,0.1\n007,0.9\n", "id,label\n007,1\n7,0\n")
    assert cli(*JOINED, "--json")["accuracy"] == 1 and cli.err == ""


def test_advice_for_predictions_without_names(cli):
    write("0.9\n0.1\n", "1\n0\n")
    assert "--no-header" in cli(*JOINED[:-2], status=2)
    write("0.1,0.9\n0.8,0.2\n", "1\n0\n")
    command = *JOINED[:-2], "--no-header"
    assert "named by their numbers" in cli(*command, status=2)
    command += "--score", 1, "--score", 2
    assert "--classes" in cli(*command, status=2)
    assert cli(*command, "--classes", "0,1", "--json")["accuracy"] == 1
