"""What reaches the terminal."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

RANKING = Path(__file__).parents[2] / "examples" / "ranking.csv"


def test_names_stay_text(cli):
    printed = cli("--pred", "p", table='label,p\n"\x1b[2J[bold]x",y\n')
    assert "\x1b" not in printed
    assert "\\x1b[2J[bold]x" in printed


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal():
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "streameval", "eval", RANKING, "--json"]
    printed = subprocess.check_output(command, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    assert b"rows read" in os.read(screen, 4096)
    os.close(screen)
    assert json.loads(printed)["count"] == 20


def test_a_small_table_loads_nothing_heavy():
    code = (
        "import atexit, sys; from streameval.cli import main; "
        "heavy = {'pandas', 'duckdb', 'rich', 'pydantic'}; "
        "atexit.register(lambda: print(heavy & set(sys.modules))); main()"
    )
    assert subprocess.check_output([sys.executable, "-c", code, "eval", RANKING]).endswith(
        b"set()\n"
    )


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    "arguments",
    [
        "t.parquet --by site --drop-missing",
        "t.parquet --where score>0.1",
        "t.jsonl --truth t.parquet --on id",
        "t.npy --truth t.jsonl",
    ],
)
def test_reading_does_not_import_pandas(arguments, tmp_path):
    rows = pd.read_csv(RANKING).assign(site="north").reset_index(names="id")
    rows.to_parquet(tmp_path / "t.parquet")
    rows.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    np.save(tmp_path / "t.npy", rows[["score", "score"]])
    code = (
        "import sys; from streameval.cli.commands import run; "
        "print(run(sys.argv[1:]), 'pandas' in sys.modules)"
    )
    command = [sys.executable, "-c", code, "eval", *arguments.split()]
    status, has_pandas = subprocess.check_output(command, cwd=tmp_path).split()[-2:]
    # DuckDB 1 imports pyarrow.dataset when it is given a table, and that imports pandas.
    is_excused = version("duckdb").startswith("1.") and re.search("--where|jsonl", arguments)
    assert status == b"0" and (has_pandas == b"False" or is_excused)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['pyarrow'] = None; from streameval.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "streameval[cli]" in done.stderr
