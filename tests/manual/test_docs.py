"""The examples in the README and docs/ run, and print what they show."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from serving import in_process

import streameval as se
from streameval.cli.commands import run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    found = {
        p: re.findall(rf"^```{language}\n(.*?)^```", p.read_text(), re.S | re.M) for p in PAGES
    }
    return [
        pytest.param(page, "\n".join(blocks), id=page.name)
        for page, blocks in found.items()
        if blocks
    ]


@pytest.fixture(autouse=True)
def in_a_scratch_checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("page", "text"), examples("pycon"))
def test_python_examples(page, text):
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted and not failed


@pytest.mark.parametrize(("page", "text"), examples("console"))
def test_command_examples(page, text, capsys):
    for example in re.split(r"^\$ ", text, flags=re.M)[1:]:
        command, _, shown = example.partition("\n")
        assert run(shlex.split(command)[1:]) == 0
        printed = capsys.readouterr().out.strip()
        assert doctest.OutputChecker().check_output(shown.strip(), printed, doctest.ELLIPSIS), (
            printed
        )


@pytest.mark.parametrize(("page", "text"), examples("python"))
def test_python_excerpts_are_of_examples_that_run(page, text):
    linked = re.findall(r"\(\.\./(examples/\w+\.py)\)", page.read_text())
    known = {line.strip() for name in linked for line in Path(name).read_text().splitlines()}
    assert {line.strip() for line in text.splitlines()} - known <= {"..."}


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_monitoring_page(tmp_path):
    page = (ROOT / "docs" / "monitoring.md").read_text()
    start, *clients = re.findall(r"^```sh\n(.*?)^```", page, re.S | re.M)
    _, _, _, db, *flags = shlex.split(start)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with in_process(db, *flags) as api:
        script = "".join(clients).replace("8321", str(api.port))
        script = script.replace("replay.py", f"replay.py --url {api.url}")
        printed = subprocess.check_output(["bash", "-ec", script], env={"PATH": path}, text=True)
    for expected in (
        '{"tp": 5, "fp": 3, "fn": 7',
        '"pending":1',
        '"met":true',
        "1 row, 1 positive",
    ):
        assert expected in printed


def test_the_api_page_lists_every_export():
    page = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in se.__all__ if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\(([\w./]*)#([^)]+)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text()
        headings = re.findall("^#+ (.*)", text, re.M)
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
