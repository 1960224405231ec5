"""Times as people write them."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

RANKING = Path(__file__).parents[3] / "examples" / "ranking.csv"
FRAME = pd.read_csv(RANKING)


def timed(stamps):
    return FRAME.assign(when=stamps, site=[1, 2] * 10).to_csv(index=False)


DAYS = pd.to_datetime([f"2024-03-0{day} 12:00" for day in (4, 1, 1, 2, 2)] * 4)
PER_DAY = "--time", "when", "--step", "1d", "--json"


def test_times_as_people_write_them(cli):
    clean = cli(*PER_DAY, table=timed(DAYS))
    zoned = DAYS.tz_localize("UTC").tz_convert("Pacific/Auckland")
    for table, *flags in [
        (timed(zoned),),
        (FRAME.assign(when=zoned).to_parquet(),),
        (timed([day.timestamp() for day in DAYS]),),
        (timed([int(day.timestamp()) for day in DAYS]), "--time-format", "%s"),
        (timed([int(1000 * day.timestamp()) for day in DAYS]), "--time-format", "ms"),
        *((timed([int(day.timestamp()) * 10**n for day in DAYS]),) for n in (3, 6, 9)),
        (timed([45_351.5 + day for day in DAYS.day]), "--time-format", "excel"),
        (timed([45_351 + day for day in DAYS.day]), "--time-format", "excel"),
        *(
            (timed(DAYS.strftime(form)),)
            for form in (
                "%Y/%m/%d %H:%M",
                "%Y-%m-%d %H:%M:%S UTC",
                "%d %b %Y",
                "%B %d, %Y %I:%M %p",
                "%a, %d %b %Y %H:%M:%S GMT",
            )
        ),
        (timed(DAYS.strftime("%d/%m/%Y")), "--time-format", "%d/%m/%Y"),
    ]:
        assert cli(*PER_DAY, *flags, table=table) == clean
    for stamps, flags, message in [
        (DAYS.strftime("%d/%m/%Y %H:%M"), [], "whose order the rows leave open"),
        *(
            (DAYS.strftime(f), [], "date or epoch seconds")
            for f in ("%Y%m%d", "%d%m%Y", "%Y%m%d%H")
        ),
        (["2024-03-04", "2024-03-25"] * 10, ["--time-format", "%Y-%d-%m"], "row 2"),
        (DAYS, ["--time-format", "%Y-%m-%d %H:%m"], "no strptime format"),
        (DAYS.strftime("%d/%m/%Y"), ["--time-format", "%d.%m.%Y"], "does not match"),
        ([10**14] * 20, [], "--time-format ms"),
        (["13/03/2024", "03/13/2024"] * 10, [], "--time-format"),
        ([45_352.5] * 20, [], "--time-format excel"),
        (DAYS, ["--span", "36h"], "whole number of steps"),
    ]:
        assert message in cli(*PER_DAY, *flags, table=timed(stamps), status=2)
    assert "go together" in cli("--time", "when", table=timed(DAYS), status=2)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M"])
def test_a_day_past_twelve_shows_the_order(cli, form):
    days = pd.to_datetime(["2024-03-04", "2024-03-13"] * 10)
    assert cli(*PER_DAY, table=timed(days.strftime(form))) == cli(*PER_DAY, table=timed(days))


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("s")])
def test_a_time_past_the_year_9999(cli, kind):
    when = pa.array([4_000_000], pa.date32()).cast(kind)
    pq.write_table(pa.table({"label": [1], "score": [0.5], "when": when}), "t")
    assert "row 1, column 'when'" in cli("eval", "t", *PER_DAY, status=2)
    assert cli("eval", "t", "--by", "when", "--json")["count"] == 1


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31"])
def test_the_first_and_the_last_day_can_be_drawn(cli, day):
    cli(*PER_DAY, "--html", "r.html", table=timed([day, "2024-03-01"] * 10))
    assert day in Path("r.html").read_text()
