"""The HTML report in headless Chromium."""

import numpy as np
import pytest
from sizes import sized

import streameval as se


@pytest.mark.parametrize("count", [2, sized(150, 1000)])
def test_it_is_readable_and_needs_nothing_else(page, cli, tmp_path, count):
    names = ["<script>alert(1)</script>", "猫 $x$ " + "long " * 50, *map(str, range(count - 2))]
    random = np.random.default_rng(0)
    labels = np.arange(3000) % count
    total = se.Multiclass(names, from_logits=True)
    total.update(
        np.array(names)[labels], random.normal(size=(3000, count)) + 3 * np.eye(count)[labels]
    )
    total.save("s.sev")
    cli("show", "s.sev", "--html", "r.html")

    page.goto((tmp_path / "r.html").as_uri())
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    assert page.locator("table").first.locator("tbody tr").count() == count
    assert page.get_by_text(names[0], exact=True).count() and not page.locator("script").count()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 2
    assert page.evaluate("document.documentElement.scrollHeight") < 3500
    for width in (1200, 400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert all(url.startswith(("file:", "data:")) for url in page.requested)
