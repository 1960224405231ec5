"""Files as people save them."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import streameval as se

RANKING = Path(__file__).parents[3] / "examples" / "ranking.csv"
CLEAN = RANKING.read_text()
FRAME = pd.read_csv(RANKING)


def labelled(yes, no):
    return CLEAN.replace("\n1,", f"\n{yes},").replace("\n0,", f"\n{no},")


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def arrow_stream(file):
    table = pa.Table.from_pandas(FRAME)
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


BODY = CLEAN.partition("\n")[2]
BY_NUMBER = "--label", 1, "--score", 2
RARE_KEYS = (
    json.dumps(row | {f"k{n}_{at}": 1 for n in range(20)})
    for at, row in enumerate(FRAME.to_dict("records"))
)
VARIANTS = {
    "bz2": (bz2.compress(CLEAN.encode()),),
    "xz": (lzma.compress(CLEAN.encode()),),
    "zstd": (pa.compress(CLEAN.encode(), "zstd", asbytes=True),),
    "feather": (saved(FRAME.to_feather),),
    "arrow stream": (saved(arrow_stream),),
    "json array": (FRAME.to_json(orient="records", indent=2),),
    "rare keys": ("\n".join(RARE_KEYS),),
    "npz": (saved(lambda file: np.savez_compressed(file, **FRAME)),),
    "npy": (saved(lambda file: np.save(file, FRAME.to_numpy())), *BY_NUMBER),
    "npy of records": (saved(lambda file: np.save(file, FRAME.to_records())),),
    "xlsx": (saved(lambda file: FRAME.to_excel(file, startrow=2, startcol=1)),),
    "no header": (BODY, "--no-header", *BY_NUMBER),
    "savetxt": (saved(lambda file: np.savetxt(file, FRAME, delimiter=",", header="label,score")),),
    "r": (FRAME.rename(index=str).to_csv(sep="\t", index_label=False, quoting=2),),
    "commas in a header": (FRAME.assign(**{"a,b,c,d": 1}).to_csv(sep="\t"),),
    "titles": ("My report\n\nlabel and score, of May\n" + CLEAN,),
    "a delimiter at the end": (CLEAN.replace("\n1,", ",\n1,").replace("score,", "score"),),
    "spaces before quotes": (FRAME.assign(n="x").to_csv().replace(",x", ', "a,b"', 3),),
    "two characters": (CLEAN.replace(",", "||"), "--delimiter", "||"),
    "an escaped tab": (CLEAN.replace(",", "\t"), "--delimiter", "\\t"),
    "grades": (labelled(3, 1).replace("\n1,", "\n0,", 2), "--min-relevance", 2),
    "tabs": (CLEAN.replace(",", "\t"),),
    "semicolons and decimal commas": (CLEAN.replace(",", ";").replace(".", ","), "--decimal", ","),
    "mixed line ends and a mark": ("\ufeff" + CLEAN.replace("\n", "\r\n", 7).rstrip(),),
    "blank lines": ("\n" + CLEAN.replace("\n0,", "\n  \n\n0,") + ",\n",),
    "spaces and case": (CLEAN.replace("label,score", " Label , SCORE").replace(",0", " , 0"),),
    "index column": (FRAME.to_csv(),),
    "quoted line breaks": (FRAME.assign(note='a "b"\n\nc').to_csv(index=False),),
    "lone quote": (FRAME.assign(note="x").to_csv(index=False).replace(",x", ',5" disk', 1),),
    "truth words": (labelled("TRUE", "no"),),
    "float labels": (labelled("1.0", "0.0"),),
    "named labels": (labelled("Bad", "ok").replace("ok", "OK", 2), "--positive", "bad"),
    "title": ("My report\n\n" + CLEAN, "--skip", "1"),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding", "utf-16"),
    "a mark and a named encoding": ("\ufeff" + CLEAN, "--encoding", "utf-8"),
    "utf-16 from PowerShell": (CLEAN.replace("\n", "\r\n").encode("utf-16"),),
    "utf-16 json": (FRAME.to_json(orient="records", lines=True).encode("utf-16"),),
    "cp1252": (FRAME.assign(note="déjà vu").to_csv().encode("cp1252"),),
    "decimal commas": (FRAME.astype(float).to_csv(sep=";", decimal=","),),
    "quoted decimal commas": (FRAME.to_csv(decimal=","),),
    "percentages": (FRAME.assign(score=FRAME.score.map("{:.0%}".format)).to_csv(),),
    "full-width digits": (CLEAN.replace("9", "\uff19"),),
    "r with spaces": (FRAME.rename(index=str).to_csv(sep=" ", index_label=False, quoting=2),),
    "aligned": ("The label and score\n" + FRAME.to_string(),),
    "savetxt with spaces": (saved(lambda file: np.savetxt(file, FRAME)), "--no-header", *BY_NUMBER),
    "joined files": (("\ufeff" + CLEAN).replace("\n0,", "\n\ufefflabel,score\n0,", 2),),
    "units": (CLEAN.replace("score\n", "score\n-,probability\n"),),
    "totals": (CLEAN + "Total,8.4\n\n",),
    "pasted": (f"```csv\n{CLEAN}```\n",),
    "pasted json": (f"```\n// May\n{FRAME.to_json(orient='records', lines=True)}```",),
    "spark's quotes": (FRAME.assign(n="x").to_csv().replace(",x", r',"a \", 5\""'),),
    "spark's last quote": (FRAME.assign(n="x").to_csv().replace(",x", r',"5\""'),),
    "backslashes": (FRAME.assign(a="C:\\", n='a \\"b, c').to_csv(quoting=1),),
    "gzip": (gzip.compress(CLEAN.encode()),),
    "json lines": (FRAME.to_json(orient="records", lines=True),),
    "gzipped json lines": (
        gzip.compress(FRAME.astype({"label": bool}).to_json(orient="records", lines=True).encode()),
    ),
    "parquet": (FRAME.to_parquet(),),
    "gzipped parquet": (gzip.compress(FRAME.to_parquet()),),
}


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_variants_give_the_clean_result(cli, variant):
    found = cli("--json", *variant[1:], table=variant[0])
    assert found.items() >= se.evaluate(FRAME.label, FRAME.score).to_dict().items()


@pytest.mark.parametrize(
    "name",
    ["blank lines", "a delimiter at the end", "quoted line breaks", "utf-16", "joined files"],
)
def test_variants_in_many_chunks(cli, row_by_row, name):
    test_variants_give_the_clean_result(cli, VARIANTS[name])


def test_a_repeated_header_is_no_class(cli):
    found = cli("--pred", "p", "--json", table="label,p\na,a\nb,a\nlabel,p\nb,b\na,a\n")
    assert (found["count"], found["accuracy"]) == (4, 0.75)
    assert cli("--label", 0, "--pred", 1, "--json", table="0,1\n0,1\n1,1\n")["count"] == 2


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["São Paulo", "ação"], "utf-8"),
        (["Köln", "Zürich"], "cp1252"),
        (["кошка", "собака"], "cp1251"),
        (["ねこ", "東京タワー"], "cp932"),
    ],
)
def test_names_keep_their_letters(cli, names, encoding):
    table = FRAME.assign(site=names * 10).to_csv().encode(encoding)
    assert [part["group"] for part in cli("--by", "site", "--json", table=table)["parts"]] == names


def test_files_must_agree_in_their_guessed_encoding(cli):
    for name, word in ("cp1252", "Köln"), ("cp1251", "собака"):
        FRAME.assign(site=word).to_csv(f"{name}.csv", encoding=name)
    assert "cp1251 and cp1252: pass --encoding" in cli("eval", "*.csv", status=2)


@pytest.mark.parametrize(
    "rows",
    ["1;0.9;1,200.5\n0;0.2;1,500", "1;0,9;1.200,5\n0;0,2;1.500", "1;1;1\xa0200,5\n0;0;1 500"],
)
def test_thousands(cli, rows):
    found = cli("--weight", "w", "--json", table=f"label;score;w\n{rows}")
    assert (found["tp"], found["tn"]) == (1200.5, 1500)


def test_sheets_merged_cells_and_errors(cli):
    book = openpyxl.Workbook()
    sheets = {
        "old": [["label", "score"], [1, 0.1]],
        "new": [["site", "label", "score", "time"], ["a", 1, 0.9, 0], [None, 0, 0.2, 60]],
        "events": [["start", "end"], [0, "#N/A"]],
    }
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    del book["Sheet"]
    book["old"].sheet_state, book.active = "hidden", 1
    book["new"].merge_cells("A2:A3")
    book.save("t.xlsx")
    (part,) = cli("eval", "t.xlsx", "--by", "site", "--json")["parts"]
    assert (part["group"], part["tp"], part["tn"]) == ("a", 1, 1)
    assert "--sheet names another" in cli("eval", "t.xlsx", "--score", "p", status=2)
    assert cli("eval", "t.xlsx", "--sheet", "old", "--json")["fn"] == 1
    assert "'old', 'new', 'events'" in cli("eval", "t.xlsx", "--sheet", "next", status=2)
    Path("s.csv").write_text("time,score\n0,1\n")
    assert "'#N/A'" in cli(
        "alarms", "s.csv", "--incidents", "t.xlsx", "--sheet", "events", status=2
    )


def test_a_table_alone_in_a_zip_file(cli):
    def zipped(members):
        with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
            for name, content in members.items():
                file.writestr(name, content)
        return data.getvalue()

    Path("plain").write_text(CLEAN)
    for table in CLEAN, FRAME.to_parquet():
        Path("t").write_bytes(zipped({"in/": "", "in/t": table, "__MACOSX/in/._t": "x"}))
        assert cli("eval", "t", "--json") == cli("eval", "plain", "--json")
    for members in {"a": CLEAN, "b": CLEAN}, {"a": zipped({"a": CLEAN})}:
        assert "unpack it" in cli(table=zipped(members), status=2)
    assert "damaged" in cli(table=zipped({"a": CLEAN})[:-9], status=2)


def test_twenty_thousand_columns(cli):
    names, fields = "".join(f"c{n}," for n in range(20_000)), '"0",' * 20_000
    table = f"{names}label,score\n{fields}1,0.9\n{fields}0,0.2\n"
    assert cli("--json", table=table)["accuracy"] == 1


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_arrays_are_never_unpickled(cli):
    objects = np.array([Trap()])
    for write in lambda f: np.save(f, objects), lambda f: np.savez(f, label=[1], score=objects):
        assert "never unpickled" in cli(table=saved(write), status=2)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("variant", ["zstd", "parquet"])
def test_standard_input(variant):
    (table,) = VARIANTS[variant]
    command = [sys.executable, "-m", "streameval", "eval", "-", "--json"]
    printed = subprocess.check_output(
        command, input=table if isinstance(table, bytes) else table.encode()
    )
    assert json.loads(printed)["tp"] == 7


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ("a,b\n1,2\n", [], "no column is named 'label'; there are 'a', 'b'"),
        (gzip.compress(CLEAN.encode() + b"\n" * 5_000_000), [], "in a row are blank"),
        (gzip.compress(b" \n" * 2_000_000), [], "in a row are blank"),
        (CLEAN + "1," + "9" * 2_100_000, [], "a line is longer"),
        (CLEAN + '\n1,"0.5\n"\n1\n', [], "line 25 has fewer"),
        ("label,score\n1,0,9\n0,0,2\n", [], "line 2 has more"),
        ("label,score\n1,0.9,\n0,0,2\n", [], "line 3 has more"),
        (saved(lambda file: np.savez(file, label=[1], score=[0.1, 0.2])), [], "has 2 rows"),
        (VARIANTS["xlsx"][0][:-30], [], "truncated"),
        (VARIANTS["zstd"][0][:-9], [], "truncated"),
        (VARIANTS["xz"][0][:-30], [], "truncated"),
        (VARIANTS["json array"][0][:-30], [], "JSON"),
        ("label,score,score\n1,2,3\n", [], "--no-header"),
        ("", [], "empty"),
        (CLEAN + "1,\n", [], "row 21 (line 22), column 'score': the field is empty"),
        (CLEAN + "1,high\n", [], "row 21 (line 22), column 'score': 'high'"),
        (CLEAN + "NA,0.5\n", [], "column 'label': 'NA' is missing"),
        (CLEAN + "All,8.4\n", [], "row 21 (line 22), column 'label': 'All'"),
        (CLEAN + "1,0,5\n", [], "line 22 has more fields"),
        (CLEAN + '1,"0.5\n0,0.1\n', [], "quote is not closed"),
        (CLEAN + "1,9007199254740993\n", [], "cannot be held exactly"),
        ("label;score\n1;1,234\n", [], "--decimal"),
        ("label;score\n1;0,5\n0;0.5\n", [], "--decimal"),
        ("label;score;w\n1;0,5;1.234\n", ["--weight", "w"], "'1.234'"),
        ("label;score\n1;0,5\n", ["--decimal", "."], "--decimal"),
        ("label,score\nNA,oops\n1,0.5\n", [], "row 1 (line 2)"),
        (CLEAN, ["--where", "label = '\udcff'"], "not UTF-8"),
        ("label;score\n1;1.234\n", ["--decimal", ","], "'1.234'"),
        ("label,score\nbad,0.5\n", [], "--positive"),
        ("label,score\né,0.5\n".encode("cp1252"), ["--encoding", "utf-8"], "--encoding"),
        (gzip.compress(CLEAN.encode())[:-12], [], "truncated"),
        (FRAME.to_parquet()[:-20], [], "t[1].csv"),
        ('{"label": 1, "score": 0.5}\n{"label": 0}\n', [], "row 2 (line 2), column 'score'"),
        ('{"label": 1, "score": 0.5}\n{"label": 0,\n', [], "JSON"),
        (CLEAN, ["--by", "score", "--max-groups", "3"], "raise --max-groups"),
        (CLEAN, ["--pred", "score"], "looks like a score"),
        (CLEAN, ["--pred", "label", "--threshold", "0.2"], "--threshold does not apply"),
        (CLEAN, ["--threshold", "high"], "--threshold"),
        (CLEAN, ["--max-bytes", "lots"], "1MiB"),
        (CLEAN, ["--max-bytes", "10"], "at least 256"),
        (CLEAN, ["--shard", "a"], "--save"),
        (CLEAN, ["--save", "t[1].csv"], "overwrite"),
        (CLEAN, ["--save", "absent/s.sev"], "No such file"),
        (CLEAN, ["absent.csv"], "absent.csv: No such file"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_gives_one_line(cli, table, flags, message):
    assert message in cli(*flags, table=table, status=2)


def test_rows_are_numbered_across_pieces(cli, row_by_row):
    assert "row 21 (line 22)" in cli(table=CLEAN + "1,x\n", status=2)
    assert "line 22 has fewer" in cli(table=CLEAN + "1\n", status=2)


def test_late_decimals_and_float32_are_not_rounded(cli):
    assert cli("--json", table="label,score\n" + "0,0\n" * 100_000 + "1,0.4\n")["roc_auc"] == 1
    frame = FRAME.astype({"score": np.float32})
    total = se.Binary()
    total.update(frame.label, frame.score)
    cli("--save", "s.sev", table=frame.to_parquet())
    assert se.load("s.sev") == total


def test_files_as_their_authors_saved_them(cli, data):
    flags = "--label", "target", "--score", "prediction", "--threshold", "0.382176", "--json"
    income = cli("eval", data / "saved/income_xgboost_predictions_validation.csv", *flags)
    assert [income[key] for key in ("tp", "tn", "fp", "fn")] == [1184, 4491, 453, 384]
    metab = cli(
        "eval",
        data / "saved/metab_SVM_scores.txt",
        "--label",
        "Class",
        "--pred",
        "Predicted_0.42",
        "--json",
    )
    assert metab["matrix"] == [[1920, 398, 0], [57, 475, 0], [10, 12, 0]]
