"""Makes the manual's picture: PYTHONPATH=tests/support python tests/manual/draw_dashboard.py"""

import io
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import showcase
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from serving import in_thread

PICTURE = Path(__file__).parents[2] / "docs" / "dashboard.png"
VIEW = "stream=payments&window=7d&line=source:web&min_recall=0.9"


def main():
    with (
        TemporaryDirectory() as folder,
        in_thread(Path(folder) / "monitor.db") as api,
        sync_playwright() as playwright,
    ):
        showcase.payments(api, int(time.time()), rows=30_000)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        page.goto(f"{api.url}/#{VIEW}")
        expect(page.locator("[data-state=ready]")).to_have_count(6, timeout=60_000)
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    picture.convert("RGB").quantize(96, Image.Quantize.MEDIANCUT).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
