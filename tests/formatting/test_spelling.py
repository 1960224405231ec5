"""How numbers and names are written."""

import pytest

import streameval as se
from streameval.formatting import spell


@pytest.mark.parametrize("gap", [4e-4, 4.9e-5, 5e-5, 3e-7, 2e-11])
def test_nothing_is_rounded_to_a_perfect_one_or_to_zero(gap):
    for write in spell.rate, spell.short:
        assert 0 < float(write(gap)) < 2 * gap
        assert 0 < 1 - float(write(1 - gap)) < 2.1 * gap and float(write(gap - 1)) > -1
    assert spell.percent(1 - gap) != "100%"


def test_plain_values_stay_short():
    written = [spell.short(value) for value in (0, 0.25, 0.9994, 1 - 1e-16, 1)]
    assert written == ["0.000", "0.250", "0.999", "1.000", "1.000"]


def test_spaces_and_joiners_are_letters_of_a_name_and_controls_are_not():
    name = "10\xa0km 東京\u3000都 می\u200cروم 👩\u200d💻"
    assert spell.name(name) == name and spell.names([name, 2]) == f"'{name}', 2"
    assert spell.name("a\u202eb\x1b\n\u2028") == "a\\u202eb\\x1b\\n\\u2028"


def test_a_long_name_is_whole_and_widens_no_other_line():
    long = "name " * 40 + "end"
    lines = str(se.evaluate([1, 1, 0, 0], [0.9] * 4, group=[long, "short"] * 2)).splitlines()
    assert long in lines and sorted(map(len, lines))[-2] < 100
    matrix = str(se.evaluate([long, "short"], y_pred=[long, long])).splitlines()
    assert matrix[2].split()[-2:] == ["#1", "#2"] and matrix[3] == f"#1 {long}"


def test_what_rounding_leaves_of_zero_is_zero():
    assert (spell.short(-9.7e-17), spell.signed(1e-16)) == ("0.000", "0.0000")


def test_long_names_lose_what_their_own_family_shares():
    names = [f"Support / billing and payments / {end}" for end in ("chargeback", "tax")]
    assert spell.short_names([*names, "other"], 20) == ["…chargeback", "…tax", "other"]
    twins = [name.replace("Support", "Sales") for name in names]
    assert len(set(spell.short_names(names + twins, 20))) == 4


def test_short_names_stay_distinct():
    names = [f"{a} {'long ' * 9}{b} {'long ' * 9}{c}" for a, b, c in ("aaa", "aba", "bab")]
    assert len(set(spell.short_names(names, 20))) == 3
