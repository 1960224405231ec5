"""Times as people write them."""

from pathlib import Path

import pandas as pd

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
        (DAYS.strftime("%d/%m/%Y %H:%M"), [], "whose order is not guessed"),
        *(
            (DAYS.strftime(f), [], "date or epoch seconds")
            for f in ("%Y%m%d", "%d%m%Y", "%Y%m%d%H")
        ),
        (["2024-03-04", "2024-03-25"] * 10, ["--time-format", "%Y-%d-%m"], "row 2"),
        (DAYS, ["--time-format", "%Y-%m-%d %H:%m"], "no strptime format"),
        (DAYS.strftime("%d/%m/%Y"), ["--time-format", "%d.%m.%Y"], "does not match"),
        ([1000 * int(day.timestamp()) for day in DAYS], [], "--time-format ms"),
        (DAYS, ["--span", "36h"], "whole number of steps"),
    ]:
        assert message in cli(*PER_DAY, *flags, table=timed(stamps), status=2)
    cli(*PER_DAY, table=timed([45_352.5] * 20))
    assert "spreadsheet's day numbers" in cli.err
    assert "go together" in cli("--time", "when", table=timed(DAYS), status=2)
