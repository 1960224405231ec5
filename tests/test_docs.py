"""The examples in the README and docs/ run, and print what they show."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

import streameval as se
from streameval.cli.commands import run

ROOT = Path(__file__).parents[1]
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


def test_the_api_page_lists_every_export():
    page = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in se.__all__ if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
