import pytest

from kimo import delivery

NOW = 10_000


@pytest.mark.parametrize(
    ("due", "received", "is_confirmed", "label"),
    [
        ([], None, False, "not tested"),
        ([NOW - 60], NOW - 59, False, "not tested"),
        ([NOW - 60], NOW - 59, True, "arriving"),
        ([NOW - 5], NOW - 59, True, "waiting"),
        ([NOW - 30, NOW - 1], NOW - 59, True, "not arriving"),
        ([NOW - 30], None, False, "not arriving"),
        ([], NOW - 3600, True, "quiet"),
    ],
)
def test_only_a_recent_delivery_makes_the_badge_green(due, received, is_confirmed, label):
    badge = delivery.judge(due, received, is_confirmed, NOW)
    assert (badge["label"], badge["style"] == "success") == (label, label == "arriving")


def test_transitions_are_put_on_our_own_clock():
    instances = [{}, {"status": {"launchedAt": "1970-01-01T00:01:00Z"}}]
    assert delivery.transition_times(instances, 100) == [160 - delivery.CLOCK_TOLERANCE_SECONDS]
