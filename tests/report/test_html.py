"""The HTML report in a browser: on a desk, on a phone and on paper."""

import io
import re
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import streameval as se
from streameval.cli.commands import run

EXAMPLES = Path(__file__).parents[2] / "examples"
MODELS, PUMP = EXAMPLES / "models.csv", EXAMPLES / "pump.csv"
ODD = ["<script>alert(1)</script>", "$x$ " + "long " * 30, "unbroken" * 20]
METRICS = [f"--metric={key}" for key in ("log_loss", "brier", "mcc", "iou", "best_f1_threshold")]
COMMANDS = {
    "slices": [
        "eval",
        MODELS,
        "--score",
        "new",
        "--by",
        "site",
        "--require",
        "recall>0.5",
        *METRICS,
    ],
    "classes": ["show", "classes.sev"],
    "time": ["eval", PUMP, "--time", "time", "--step", "1d", *METRICS],
    "comparison": ["compare", MODELS, "--score", "old", "--score", "new"],
    "alarms": ["alarms", PUMP, "--incidents", EXAMPLES / "pump_incidents.csv"],
}
# The right edge of whatever reaches furthest, in or out of a box that scrolls.
RIGHT_EDGE = "all => Math.max(...all.map(one => one.getBoundingClientRect().right))"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("reports"), [*ODD, *map(str, range(17))]
    total, labels = se.Confusion(names), np.random.default_rng(0).choice(names, (2, 2000))
    total.update(*labels, sample_weight=12_345)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        total.save("classes.sev")
        for name, command in COMMANDS.items():
            assert run([*map(str, command), "--html", f"{name}.html"]) == (name == "slices")
    return {name: (folder / f"{name}.html").as_uri() for name in COMMANDS}


def test_each_fits_a_desk_and_a_phone_and_needs_nothing_else(page, reports):
    for name, address in reports.items():
        page.goto(address)
        loaded = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        assert loaded and all(loaded) and not page.locator("script").count()
        for width in 1200, 390:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width, name
        # Only a matrix scrolls sideways.
        entries = page.locator("table:not(:has(th:has-text('true \\\\ predicted'))) td")
        assert entries.evaluate_all(RIGHT_EDGE) <= 390, name
    assert all(url.startswith(("file:", "data:")) for url in page.requested)


def test_the_verdicts_are_on_the_first_screen_of_a_phone(page, reports):
    page.set_viewport_size({"width": 390, "height": 660})
    for name, words in ("comparison", "In F1, new is better"), ("slices", "NOT MET"):
        page.goto(reports[name])
        box = page.get_by_text(words).bounding_box()
        assert box["y"] + box["height"] < 660 and box["x"] + box["width"] <= 390
    colour = "one => getComputedStyle(one).backgroundColor"
    red, green, blue = map(int, re.findall(r"\d+", page.get_by_text("NOT MET").evaluate(colour)))
    assert red > 3 * max(green, blue)


def test_each_entry_of_a_card_on_a_phone_has_its_heading(page, reports):
    page.set_viewport_size({"width": 390, "height": 660})
    page.goto(reports["alarms"])
    entry = page.locator('td[data-label="end"]').first
    assert "end" in entry.evaluate("one => getComputedStyle(one, '::before').content")


def squeezed(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


@pytest.mark.parametrize("name", COMMANDS)
def test_paper_has_each_line_of_each_table_up_to_its_last_column(page, reports, name):
    pypdf = pytest.importorskip("pypdf")
    page.goto(reports[name])
    sheets = pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    printed = squeezed("".join(sheet.extract_text() for sheet in sheets))
    lines = page.locator("tr").all_text_contents()
    assert len(lines) > 5 and [line for line in lines if squeezed(line) not in printed] == []
    # A PDF can hold text that lies past the paper's edge. Within its margins A4 is 688 pixels wide.
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})
    assert page.locator("td, img").evaluate_all(RIGHT_EDGE) <= 688
    size = "all => Math.min(...all.map(one => parseFloat(getComputedStyle(one).fontSize)))"
    points = page.locator("td").evaluate_all(size) * 72 / 96
    assert points >= (6.5 if METRICS[0] in COMMANDS[name] else 7.5)  # --metric adds columns
