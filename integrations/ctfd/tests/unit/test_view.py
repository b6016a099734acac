import pytest

from kimo import view
from kimo.api import KimoError


def at(minutes):
    return f"2027-03-01T12:{minutes:02}:00Z"


NOW = view.unix(at(0))


def instance(phase, created=0, **more):
    status = {"phase": phase, "message": "an image's name", "endpoints": ["nc host 1"]}
    has_started = phase not in ("Pending", "Creating")
    return {
        "metadata": {"name": phase, "creationTimestamp": at(created)},
        "status": status | ({"startedAt": at(0)} if has_started else {}),
        "expires_at": at(10) if has_started else None,
    } | more


@pytest.mark.parametrize(
    ("phase", "actions", "has_endpoints"),
    [
        ("Pending", ["stop"], False),
        ("Creating", ["stop"], False),
        ("Running", ["extend", "restart", "stop"], True),
        ("Unhealthy", ["extend", "restart", "stop"], True),
        ("Expiring", ["extend", "restart", "stop"], True),
        ("Finished", ["stop"], False),
        ("Expired", ["start"], False),
        ("Failed", ["start"], False),
    ],
)
def test_each_phase_has_its_buttons_and_none_shows_the_clusters_words(
    phase, actions, has_endpoints
):
    panel = view.panel(instance(phase), 30, NOW)
    assert (panel["actions"], "endpoints" in panel) == (actions, has_endpoints)
    assert "image" not in str(panel)
    assert view.shared_panel(instance(phase), NOW)["actions"] == []


def test_the_countdown_never_promises_too_much():
    assert view.panel(instance("Running"), 30, NOW)["seconds_left"] == 599
    assert view.panel(instance("Running"), 30, NOW + 700)["seconds_left"] == 0


def test_nothing_is_offered_that_cannot_be_extended():
    assert "extend" not in view.panel(instance("Running"), 0, NOW)["actions"]
    assert "extend" not in view.panel(instance("Running", expires_at=None), 30, NOW)["actions"]


@pytest.mark.parametrize(
    ("allowance", "opens_in", "why_not"),
    [
        ({}, None, ""),
        ({"extensions_left": 1, "latest": at(11)}, None, ""),
        ({"extend_from": at(5)}, 300, ""),
        ({"extensions_left": 0, "extend_from": at(5)}, None, "all your extensions"),
        ({"latest": at(10), "extend_from": at(5)}, None, "organisers allow"),
    ],
)
def test_never_again_is_said_before_not_yet(allowance, opens_in, why_not):
    shown = view.panel(instance("Running", allowance=allowance), 30, NOW)["extension"]
    assert shown.get("opens_in") == opens_in
    assert why_not in shown["why_not"] if why_not else "why_not" not in shown


@pytest.mark.parametrize(
    ("latest", "change"),
    [(at(39), {"until": at(39)}), (at(40), {"by": "30m"}), (at(10), {"by": "30m"})],
)
def test_the_last_extension_takes_what_is_left(latest, change):
    assert view.extension(instance("Running", allowance={"latest": latest}), 30) == change


@pytest.mark.parametrize(
    ("latest", "round_end", "label", "key", "words"),
    [
        (at(40), at(40), "30 min", None, ""),
        (at(30), at(30), "20 min", "note", "Only 20 min can be added. It then runs until the"),
        (at(30), at(50), "20 min", "note", "as long as the organisers allow"),
        ("2027-03-01T12:10:45Z", None, "45 s", "note", "Only 45 s"),
        (at(10), at(10), "30 min", "why_not", "until the round ends"),
        (at(10), at(50), "30 min", "why_not", "as long as the organisers allow"),
        (at(5), None, "30 min", "why_not", "as long as the organisers allow"),
    ],
)
def test_the_button_says_what_it_adds_and_which_limit_is_in_the_way(
    latest, round_end, label, key, words
):
    running = instance("Running", allowance={"latest": latest})
    running["status"] |= {"window": {"endAt": round_end}} if round_end else {}
    shown = view.panel(running, 30, NOW)["extension"]
    assert shown.pop("label") == f"Extend by {label}"
    assert list(shown) == ([key] if key else [])
    assert words in shown.get(key, "")


@pytest.mark.parametrize(
    ("reason", "words"),
    [("AwaitingApply", "few seconds"), ("SetNotFound", "not scheduled"), ("New", "Waiting")],
)
def test_a_player_is_told_why_an_instance_waits(reason, words):
    waiting = instance("Pending")
    waiting["status"]["reason"] = reason
    assert words in view.panel(waiting, 30, NOW)["text"]


def test_a_launch_after_the_last_round_is_explained():
    assert "round" in view.refusal(KimoError(409, "round_over", "the set's name"))


def test_the_instance_that_runs_is_shown_before_newer_ones():
    ended, waiting = instance("Expired", created=3), instance("Pending", created=2)
    running, failed = instance("Running", created=1), instance("Failed", created=4)
    assert view.current([ended, waiting, running]) is running
    assert view.current([ended, waiting]) is waiting
    assert view.current([ended, failed]) is failed
    assert view.current([]) is None


@pytest.mark.parametrize(("status", "code"), [(401, "unauthorized"), (503, "webhook_down")])
def test_a_player_is_not_told_the_details_of_an_outage(status, code):
    assert view.refusal(KimoError(status, code, "http://inside")) == view.UNREACHABLE


def test_an_endpoint_is_shown_with_the_name_of_its_port():
    named = [{"name": "admin-bot", "endpoint": "nc host 1"}]
    status = {"phase": "Running", "startedAt": "2027-01-01T00:00:00Z", "namedEndpoints": named}
    panel = view.panel({"metadata": {}, "status": status, "expires_at": None}, 0, 0)
    assert panel["names"] == {"nc host 1": "admin-bot"}
