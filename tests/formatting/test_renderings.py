"""Text, notebook, report and JSON tell the same, and what they tell is what `to_dict` gives."""

import re

import numpy as np
import pytest
from report_page import Report, tables

import streameval as se

ROWS = np.arange(600)
NOISE = (ROWS[:, None] * [0.618034, 0.414214, 0.732051]) % 1
CLASSES, NAMES = ROWS * 7 % 11 % 3, np.array(["cat", "dog", "<yak>"])
SCORES = 0.7 * NOISE + 0.3 * np.eye(3)[CLASSES]
GROUPS = {"group": np.array(["north", "south", "east"])[ROWS % 7 % 3]}
STATES = {
    "binary": (se.Binary(), (CLASSES == 0, SCORES[:, 0]), {}),
    "confusion": (se.Confusion(), (NAMES[CLASSES], NAMES[SCORES.argmax(1)]), {}),
    "multiclass": (se.Multiclass(NAMES, top_k=2), (NAMES[CLASSES], SCORES), {}),
    "multilabel": (se.Multilabel(NAMES), (np.eye(3)[CLASSES] * [1, 1, 0], SCORES), {}),
    "groups": (se.Grouped(se.Binary()), (CLASSES == 0, SCORES[:, 0]), GROUPS),
    "groups of classes": (se.Grouped(se.Multiclass(NAMES)), (NAMES[CLASSES], SCORES), GROUPS),
}
KEYS = {
    "F1": "f1",
    "MCC": "mcc",
    "AP": "average_precision",
    "ROC AUC": "roc_auc",
    "Brier score": "brier",
    "rows": "count",
    "found": "tp",
    "false positives": "fp",
    "missed": "fn",
}


def key_of(title):
    average, title = re.fullmatch("(macro |micro |weighted |)(.*)", title).groups()
    return (average + KEYS.get(title, title)).replace(" ", "_")


def value_of(result, title):
    if title in ("positives", "predicted"):
        return result.tp + (result.fn if title == "positives" else result.fp)
    if title == "share of positives":
        return 100 * (result.tp + result.fn) / result.count
    return result.to_dict([key_of(title)])[key_of(title)]


def assert_shows(entry, value):
    written = entry.split()[0].replace(",", "").removesuffix("%")
    if np.isnan(value):
        assert written == "n/a"
    else:
        assert float(written) == pytest.approx(
            value, abs=0.51 * 0.1 ** len(written.partition(".")[2])
        )


@pytest.fixture(params=STATES)
def result(request, cli):
    template, rows, keywords = STATES[request.param]
    total = template.copy()
    total.update(*rows, **keywords)
    total.save("s.sev")
    return total.compute()


def check_table(result, lines):
    """Returns how many numbers it checked."""
    (corner, *heads), *body = lines
    whole, pairs = getattr(result, "pooled", result), []
    if corner == "true \\ predicted":
        matrix = (
            result.matrix
            if hasattr(result, "matrix")
            else [[result.tp, result.fn], [result.fp, result.tn]]
        )
        pairs = zip(np.ravel([line[1:] for line in body]), np.ravel(matrix), strict=True)
    elif corner == "recall":
        curve = getattr(result, "macro", result).interpolated_precision(11)
        pairs = zip([line[1] for line in body], curve, strict=True)
    elif corner == "true":
        for true, predicted, count, share in body:
            own = whole.matrix[whole.classes.index(true)]
            expected = own[whole.classes.index(predicted)]
            pairs += [(count, expected), (share, 100 * expected / own.sum())]
    elif heads[0] == "threshold":
        for name, threshold, *entries in body:
            point = (whole if corner == "goal" else whole[name]).at_threshold(float(threshold))
            pairs += [
                (e, value_of(point, head)) for head, e in zip(heads[1:], entries, strict=True)
            ]
    elif corner in ("class", "label", "group", "slice"):
        for name, *entries in body:
            part = result[name] if name in result else getattr(result, name, None) or whole[name]
            pairs += [
                (entry, value_of(part, head))
                for head, entry in zip(heads, entries, strict=True)
                if entry and head != "verdict"
            ]
            for head, entry in zip(heads, entries, strict=True):
                if ends := re.search(r"\((.+) to (.+)\)", entry):
                    pairs += zip(ends.groups(), part.interval(key_of(head)), strict=True)
    elif corner == "figure":
        pairs = [(entry, value_of(whole, title)) for title, entry, *_ in body]
    elif corner == "files":
        return 1
    else:
        source = (
            result.macro if corner == "average precision" and hasattr(result, "macro") else result
        )
        pairs = [(entry, value_of(source, title)) for title, entry, _ in lines]
    return len([assert_shows(entry, value) for entry, value in pairs])


def test_the_notebook_shows_the_values_and_the_text_is_the_same(result):
    found, text = tables(result._repr_html_()), " ".join(str(result).split())
    assert all(check_table(result, lines) for lines in found)
    for line in (line for lines in found for line in lines):
        assert " ".join(" ".join(line).split()) in text


@pytest.mark.sampled(2)
def test_the_report_shows_the_values_and_all_that_the_terminal_does(result, cli):
    page, whole = Report(cli, "show", "s.sev").markup, getattr(result, "pooled", result)
    assert len(tables(page)) > len(tables(result._repr_html_()))
    assert all(check_table(result, lines) for lines in tables(page))
    tile = r"<h3>([^<]+)</h3><strong>([^<]+)</strong><p>95% interval (\S+) to ([^<]+)"
    tiles = re.findall(tile, page)
    assert len(tiles) >= 4
    for title, *entries in tiles:
        expected = value_of(whole, title), *whole.interval(key_of(title))
        for entry, value in zip(entries, expected, strict=True):
            assert_shows(entry, value)


def test_json_has_the_values_and_the_notes(result, cli):
    document, printed = cli("show", "s.sev", "--json"), cli("show", "s.sev")
    assert result.to_dict().items() <= document.items()
    assert printed.startswith(document["summary"])
    notes = [line for line in printed.splitlines() if line.startswith(("Undefined", "n/a for"))]
    assert document["notes"] == notes and bool(notes) == ("labels" in document["summary"])
    for part in document.get("parts", ()):
        expected = result[part.get("class", part.get("group"))].to_dict()
        assert {k: v for k, v in expected.items() if not np.isnan(v)}.items() <= part.items()
    for key, level in document.get("chance_levels", {}).items():
        assert f"chance level {level:.4f}" in printed or key.startswith(
            ("micro", "pooled", "weighted")
        )
