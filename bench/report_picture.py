"""Draws the manual's picture of the report, from the command that its page shows."""

import io
import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

from streameval.cli.commands import run

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def main():
    command = re.search(r"^\$ streameval (.*) --html", (DOCS / "report.md").read_text(), re.M)[1]
    with TemporaryDirectory() as folder, chdir(ROOT), sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        run([*shlex.split(command), "--html", str(report)])
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1060, "height": 1200})
        page.goto(report.as_uri())
        table = page.locator("table").first.bounding_box()
        top = {"x": 0, "y": 0, "width": 1060, "height": table["y"] + table["height"] + 6}
        picture = Image.open(io.BytesIO(page.screenshot(clip=top)))
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(DOCS / "report.png", optimize=True)


if __name__ == "__main__":
    main()
