import csv
import io

import pytest

from kimo.evidence import Party, Submission, as_csv, group


def submission(at, team="Red", player="al", owner="Blue"):
    return Submission(at, *(Party(name, name) for name in ("Notes", team, player, owner)))


def test_repeats_make_one_case():
    repeats = [submission(1), submission(3, player="bo"), submission(4)]
    other, case = group([*repeats, submission(2, owner="Green")])
    assert (case.first.at, case.last_at, case.count, case.players) == (1, 4, 3, ["al", "bo"])
    assert other.count == 1


@pytest.mark.parametrize(
    ("name", "cell"),
    [(name, f"'{name}") for name in ("=1+1", "+1", "-1", "@A1", " =1", "\t1", "\r1", "\uff1d1")]
    + [(name, name) for name in ('a,"b"\nc', "a;=1", "Équipe")],
)
def test_a_name_stays_text_in_a_spreadsheet(name, cell):
    text = as_csv(group([submission(0, team=name)])).removeprefix("\ufeff")
    (row,) = csv.DictReader(io.StringIO(text, newline=""))
    assert (row["team"], row["first"], row["count"]) == (cell, "1970-01-01T00:00:00Z", "1")
