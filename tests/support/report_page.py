"""The HTML report as text, with no browser."""

import html
import re
from pathlib import Path
from unittest import mock


def words_of(markup):
    """With each run of ordinary white space as one space."""
    return re.sub(r"[ \n]+", " ", html.unescape(re.sub("<[^>]+>", " ", markup))).strip()


def tables(markup):
    """Each as lines of entries."""
    return [
        [
            [words_of(entry) for entry in re.findall(r"<t[hd]\b[^>]*>(?!<meter)(.*?)</t[hd]>", row)]
            for row in re.findall(r"<tr\b(.*?)</tr>", table)
        ]
        for table in re.findall(r"<table>(.*?)</table>", markup, re.S)
    ]


class Report:
    """Runs a command with --html, and checks that the page has each line of the terminal."""

    def __init__(self, cli, *arguments, **keywords):
        # Pictures would take most of the time, and the tests in the browser draw them.
        with mock.patch("streameval.report.page._image", return_value=""):
            cli(*arguments, "--html", "r.html", **keywords)
        self.markup = Path("r.html").read_text("utf-8").partition("<body>")[2]
        self.words, self.tables = words_of(self.markup), tables(self.markup)
        self.opening = words_of(self.markup.partition("<section>")[0])
        told = [line.removeprefix("streameval: ") for line in cli.err.splitlines()]
        lines = [re.sub(" +", " ", line).strip(" #") for line in (*cli.out.splitlines(), *told)]
        assert [line for line in lines if line.strip() not in self.words] == []

    def table(self, corner):
        """The first table whose heading begins so, as a dict per line."""
        heading, *lines = next(table for table in self.tables if table[0][0] == corner)
        return [dict(zip(heading, line, strict=False)) for line in lines]
