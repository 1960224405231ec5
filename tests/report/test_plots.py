"""What the plots draw, and the tables in notebooks."""

import re
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import streameval as se
from streameval.report import plot

ODD = ["_<b>&", "$\\frac$", "\x1b[2J"]


def drawn(thing):
    ax = plot(thing, Figure((4, 3)).subplots())
    FigureCanvasAgg(ax.figure).draw()
    return ax


def words(ax):
    legend = ax.get_legend().get_texts() if ax.get_legend() else []
    return [text.get_text() for text in (*legend, *ax.texts, *ax.get_yticklabels())]


def fed(total, *rows, **keywords):
    total.update(*rows, **keywords)
    return total.compute()


def test_the_pr_plot():
    result = fed(se.Binary(threshold=0.7), [1, 0, 1, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.5])
    steps, raw, dot, chance = drawn(result).lines
    assert steps.get_drawstyle() == "steps-pre" and raw.get_alpha() < 0.5
    assert steps.get_xydata().tolist() == [[0, 1], [1 / 3, 1], [2 / 3, 0.75], [1, 0.75]]
    curve = result.pr_curve()
    assert set(map(tuple, raw.get_xydata())) == set(zip(curve.recall, curve.precision, strict=True))
    assert dot.get_xydata().tolist() == [[2 / 3, 2 / 3]] and chance.get_ydata()[0] == 0.6
    assert drawn(curve).lines[0].get_xydata().tolist() == steps.get_xydata().tolist()


def test_thinning_does_not_show():
    random = np.random.default_rng(0)
    labels = random.random(100_000) < 0.2
    result = fed(se.Binary(threshold=1), labels, random.normal(size=len(labels)) + labels)
    pr, roc = result.pr_curve(), result.roc_curve()
    steps, raw = (line.get_xydata().T for line in drawn(pr).lines[:2])
    for thin, full in [
        (raw, (pr.recall, pr.precision)),
        (drawn(roc).lines[0].get_xydata()[1:].T, (roc.fpr, roc.tpr)),
    ]:
        assert len(thin[0]) <= 8000
        assert np.array_equal(extent_by_column(*thin), extent_by_column(*full))
    levels = np.linspace(0.001, 0.999, 5000)
    shown = steps[1][steps[0].searchsorted(levels)]
    left, right = (result.interpolated_precision(levels + shift) for shift in (-0.001, 0.001))
    assert (left >= shown).all() and (shown >= right).all()


def extent_by_column(x, y):
    """The lowest and highest value in each of 1,000 columns of pixels."""
    starts = np.unique(x.searchsorted(np.arange(1000) / 1000))
    return [extreme.reduceat(y, starts) for extreme in (np.minimum, np.maximum)]


def test_names_stay_text():
    result = fed(se.Multiclass(ODD), ODD, np.eye(3))
    shown = ["_<b>&", "$\\frac$", "\\x1b[2J"]
    assert words(drawn(result))[-3:] == shown
    assert words(drawn(result.macro))[:3] == [f"{name}, AP 1.0000" for name in shown]
    groups = fed(se.Grouped(se.Binary()), [1, 1, 1], [0.9, 0.9, 0.9], group=ODD)
    for thing in (result, groups):
        assert ">_&lt;b&gt;&amp;</td>" in thing._repr_html_() and "<b>" not in thing._repr_html_()


@pytest.mark.sampled(4)
@pytest.mark.parametrize("count", [8, 20, 45, 300])
def test_the_labels_of_a_matrix_name_their_classes_and_do_not_overlap(count):
    names = [f"a kind of bird {index:03}" for index in range(count)]
    ax = plot(fed(se.Confusion(), names, names))
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    for labels in ax.get_xticklabels(), ax.get_yticklabels():
        boxes = [label.get_window_extent() for label in labels]
        assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in pairwise(boxes))
        assert len(labels) >= min(count, 20)
    for at, label in zip(ax.get_yticks(), ax.get_yticklabels(), strict=True):
        assert label.get_text() == names[at] + f" #{at + 1}" * (count > 30)


def test_names_that_differ_in_the_middle_stay_apart_in_a_legend():
    names = [f"shipping_country=United {end}, payment_method=debit_card" for end in "KS"]
    result = fed(se.Grouped(se.Binary()), [1, 1], [0.9, 0.9], group=names)
    assert words(drawn(result))[:2] == ["\u2026K\u2026, AP 1.0000", "\u2026S\u2026, AP 1.0000"]


def test_a_million_classes_need_no_dense_matrix():
    labels = np.arange(0, 10**6, 50)
    image = drawn(fed(se.Confusion(10**6), labels, labels)).images[0].get_array()
    assert np.array_equal(image, np.eye(125))


def test_a_series_has_gaps_and_an_alarm_its_thresholds():
    window = se.Window(se.Binary(), span="9d", step="1d")
    window.update([1, 1, 1], [0.9, 0.1, 0.9], time=["2024-01-01", "2024-01-02", "2024-01-05"])
    np.testing.assert_array_equal(drawn(window).lines[1].get_ydata(), [1, 0, np.nan, 1])
    alarms = se.Alarms()
    alarms.update([0.999955, 0.8, 0.1, 0.7], time=[0, 7200, 7260, 14_400])
    ax = drawn(alarms.compute([se.Incident(0, 1), se.Incident(14_400, 14_401)]))
    assert ax.lines[1].get_xydata().tolist() == [[0, 0.5], [8, 1]] and "0.7" in words(ax)
    assert "0.999955" in words(ax) and "per source" in ax.get_xlabel()


def test_one_step_has_its_own_date_on_the_axis():
    window = se.Window(se.Grouped(se.Binary()), span="1d", step="1d")
    window.update([1], [0.9], time=["2024-01-05"], group=["a"])
    ax = drawn(window)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2024-01-05"]
    assert "all slices" in ax.get_title()


def test_empty_things_say_so_and_others_are_refused():
    empty = se.Binary().compute()
    things = [empty, se.Confusion().compute(), se.Multilabel(2).compute(), se.Alarms().compute()]
    things += [se.Grouped(se.Binary()).compute(), se.compare(empty, empty)]
    assert all(re.search("<table>|No threshold", thing._repr_html_()) for thing in things)
    unscored = se.Binary()
    unscored.add_missed(3)
    for thing in (*things, unscored, empty.pr_curve(), empty.roc_curve(), []):
        assert len(drawn(thing).texts) == 1
    with pytest.raises(se.InputError, match="cannot plot"):
        plot([1, 2])


def test_the_matrix_plot_has_the_counts_with_true_classes_as_rows():
    truth, predicted = [1, 1, 1, 0, 0, 0, 0, 0, 0, 0], [1, 0, 0, 1, 1, 1, 0, 0, 0, 0]
    result = fed(se.Confusion(), truth, predicted)
    for thing, expected in [(result, "4321"), (result[1], "1234"), (result.matrix, "4321")]:
        written = {text.get_position(): text.get_text() for text in drawn(thing).texts}
        assert written == dict(zip([(0, 0), (1, 0), (0, 1), (1, 1)], expected, strict=True))


def laid_out(thing):
    ax = plot(thing)
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    return ax


@pytest.mark.parametrize(("count", "first"), [(2, "1,234,567"), (6, "1.23M"), (10, "1.23M")])
def test_long_numbers_stay_within_their_squares(count, first):
    names = np.array([f"a kind of bird {index}" for index in range(count)])
    pairs = names.repeat(count), np.tile(names, count)
    ax = laid_out(fed(se.Confusion(), *pairs, sample_weight=1_234_567))
    assert len(ax.texts) == count**2 and ax.texts[0].get_text() == first
    assert ax.texts[0].get_window_extent().width < ax.bbox.width / count
    assert ax.texts[0].get_fontsize() >= 8


def test_the_legend_covers_no_curve_and_dates_do_not_collide():
    days = np.arange("2024-02-01", "2024-03-06", dtype="datetime64[D]").astype(str)
    window = se.Window(se.Binary(), span="40d", step="1d")
    window.update(np.ones(len(days)), np.linspace(0, 1, len(days)), time=days)
    groups = fed(se.Grouped(se.Binary()), np.ones(8), np.ones(8), group=np.arange(8))
    for ax in laid_out(groups), laid_out(window):
        box = ax.get_legend().get_window_extent()
        assert 0 <= box.y0 < box.y1 <= ax.xaxis.label.get_window_extent().y0
        assert 0 <= box.x0 < box.x1 <= ax.figure.bbox.x1
        labels = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert len(labels) > 3 and all(a.x1 + 4 < b.x0 for a, b in pairwise(labels))
