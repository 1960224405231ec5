"""`streameval merge` and `show`."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from sizes import sized

import streameval as se

RANKING = Path(__file__).parents[3] / "examples" / "ranking.csv"
FRAME = pd.read_csv(RANKING)


def test_merge_and_show(cli):
    for name, rows in ("a", FRAME[:7]), ("b", FRAME[7:]):
        cli("--save", f"{name}.sev", "--shard", name, table=rows.to_csv())
    merged = cli("merge", "a.sev", "b.sev", "a.sev", "--expect", "2", "-o", "all.sev", "--json")
    assert (
        merged
        == cli("show", "all.sev", "--json")
        == cli("eval", RANKING, "--json") | {"shards": ["a", "b"]}
    )
    assert "1 missing" in cli(
        "merge", "a.sev", "a.sev", "--expect", "2", "-o", "part.sev", status=2
    )
    assert not Path("part.sev").exists()
    cli("merge", "all.sev", "-o", "small.sev", "--compress")
    assert Path("small.sev").read_bytes() == se.load("all.sev").to_bytes(compress=True)
    assert "needs -o" in cli("merge", "all.sev", "--compress", status=2)
    assert "not a streameval state" in cli("show", RANKING, status=2)


def test_merging_many_shards(cli):
    count, rows = sized((100, 2048), (1000, 256))
    shard = se.Binary(max_bytes=32 * rows)
    shard.update(np.arange(rows) % 2, np.linspace(0, 1, rows))
    names = [f"{number}.sev" for number in range(count)]
    for number, name in enumerate(names):
        Path(name).write_bytes(shard.to_bytes(shard=f"run/{number:03}"))
    tracemalloc.start()
    assert cli("merge", *names, "7.sev", "--expect", count, "--json")["count"] == rows * count
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < count * shard.nbytes / 3

    def refusal(*arguments):
        return cli("merge", *arguments, "-o", "total.sev", status=2)

    assert "lacks 'run/002', 'run/005'" in refusal(
        "0.sev", "1.sev", "3.sev", "4.sev", "--expect", "6"
    )
    assert "missing shards: 'x'" in refusal(
        "0.sev", "--expect-shard", "run/000", "--expect-shard", "x"
    )
    assert "no such file: 'a.sev', 'b.sev'" in refusal("a.sev", "0.sev", "b.sev")
    for name in ("3.sev", "8.sev"):
        Path(name).write_bytes(Path(name).read_bytes()[:-1])
    assert re.search(r"3\.sev: .*damaged.*8\.sev: .*damaged", refusal(*names[:10]))
    assert not Path("total.sev").exists()


def test_allow_missing(cli):
    shard = se.Binary()
    shard.update([1, 0], [0.9, 0.2])
    names = [f"{number}.sev" for number in range(4)]
    for number in (0, 1, 3):
        shard.save(names[number], shard=f"run/{number}")
    found = cli("merge", *names, "--expect", "4", "--allow-missing", "-o", "part.sev", "--json")
    assert found["missing"] == {"count": 1, "shards": ["run/2"], "files": ["2.sev"]}
    assert re.search(r"no such file: '2\.sev'\n.*partial: .*1 missing.*'run/2'", cli.err)
    assert found["count"] == se.load("part.sev").compute().count == 6

    named = "--expect-shard", "run/0", "--expect-shard", "x", "--allow-missing"
    assert cli("merge", "0.sev", *named, "--json")["missing"]["shards"] == ["x"]
    assert "unexpected shards: 'run/1'" in cli("merge", "0.sev", "1.sev", *named, status=2)
    assert "2 unexpected" in cli("merge", "part.sev", "--expect", "1", "--allow-missing", status=2)
    assert "no such file" in cli("merge", "2.sev", *named, status=2)
    assert "needs --expect" in cli("merge", "0.sev", "--allow-missing", status=2)

    shard.save("2.sev", shard="run/2")
    found = cli("merge", "part.sev", "2.sev", "--expect", "4", "--allow-missing", "--json")
    assert (found["count"], found["missing"]["count"], cli.err) == (8, 0, "")
