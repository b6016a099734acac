import pytest

from kimo.extension import for_organiser


@pytest.mark.parametrize(
    ("by", "time"), [("30m", "01T00:30"), ("+1h30m", "01T01:30"), ("1.5d", "02T12:00")]
)
def test_an_organisers_extension_counts_from_the_deadline_that_was_shown(by, time):
    assert for_organiser(by, 0, "30m") == {"until": f"1970-01-{time}:00Z"}


def test_before_the_start_it_adds_to_the_ttl():
    assert for_organiser("30m", None, "1h") == {"ttl": "5400s"}


@pytest.mark.parametrize("by", ["2days", "-5m", "0s", "30", "999999d"])
def test_a_faulty_duration_is_left_for_kimo_to_explain(by):
    assert for_organiser(by, 0, "30m") == {"by": by}
