import pytest

from kimo import extension, view
from kimo.api import KimoError, unix


def at(minutes):
    return f"2027-03-01T12:{minutes:02}:00Z"


NOW = unix(at(0))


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
    [(at(39), {"until": at(39)}), (at(40), {"until": at(40)}), (at(10), {"until": at(40)})],
)
def test_the_last_extension_takes_what_is_left(latest, change):
    assert extension.for_player(instance("Running", allowance={"latest": latest}), 30) == change


@pytest.mark.parametrize(
    ("phase", "ttl", "change"),
    [
        ("Pending", "10m", {"ttl": "900s"}),
        ("Pending", None, {"until": at(55)}),
        ("Running", "50m", {"until": at(55)}),
    ],
)
def test_an_organiser_extends_a_waiting_ttl_and_not_the_end_of_the_round(phase, ttl, change):
    deadline = view.own_deadline(instance(phase, expires_at=at(50), ttl=ttl))
    assert extension.for_organiser("5m", deadline, ttl) == change


@pytest.mark.parametrize(
    ("latest", "round_end", "label", "key", "words"),
    [
        (at(40), at(40), " by 30 min", None, ""),
        (at(30), at(30), " by 20 min", "note", "Only 20 min can be added. It then runs until the"),
        (at(30), at(50), " by 20 min", "note", "as long as the organisers allow"),
        ("2027-03-01T12:10:45Z", None, " by 45 s", "note", "Only 45 s"),
        ("2027-03-01T12:11:59Z", None, " by 1 min 59 s", "note", "Only 1 min 59 s"),
        (at(10), at(10), "", "why_not", "until the round ends"),
        (at(10), at(50), "", "why_not", "as long as the organisers allow"),
        (at(5), None, "", "why_not", "as long as the organisers allow"),
    ],
)
def test_the_button_says_what_it_adds_and_which_limit_is_in_the_way(
    latest, round_end, label, key, words
):
    running = instance("Running", allowance={"latest": latest})
    running["status"] |= {"window": {"endAt": round_end}} if round_end else {}
    shown = view.panel(running, 30, NOW)["extension"]
    assert shown.pop("label") == f"Extend{label}"
    assert shown.pop("deadline") == unix(at(10))
    assert list(shown) == ([key] if key else [])
    assert words in shown.get(key, "")


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("AwaitingApply", "few seconds"),
        ("SetNotFound", "not scheduled"),
        ("New", "Waiting"),
        ("TemplateNotReady", "broken"),
        ("ImagePullBackOff", "broken"),
    ],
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


def test_a_wait_for_a_round_counts_down_to_its_start_and_not_to_its_end():
    waiting = instance("Pending", expires_at=at(50))
    waiting["status"] |= {"reason": "SetNotStarted", "window": {"startAt": at(20), "endAt": at(50)}}
    for panel in (view.panel(waiting, 30, NOW), view.shared_panel(waiting, NOW)):
        assert "round has not begun" in panel["text"]
        assert (panel["opens_in"], "seconds_left" in panel) == (1200, False)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({}, "has expired"),
        ({"window": {"endAt": at(50)}}, "has expired"),
        ({"window": {"endAt": at(10)}}, "round is over"),
        ({"reason": "Stopped"}, "was stopped"),
        ({"phase": "Running"}, "was stopped"),
        ({"phase": "Failed"}, "failed"),
    ],
)
def test_a_player_is_told_how_an_instance_ended(status, words):
    ended = instance("Expired")
    ended["metadata"]["deletionTimestamp"] = at(10)
    ended["status"] |= status
    assert words in view.panel(ended, 30, NOW)["text"]


def test_in_a_pause_an_instance_can_be_kept_or_stopped_but_not_started():
    assert view.paused(view.panel(instance("Running"), 30, NOW))["actions"] == ["extend", "stop"]
    assert view.paused(view.panel(None, 30, NOW))["actions"] == []


@pytest.mark.parametrize(("left", "note"), [(1, "1 extension left."), (2, "2 extensions left.")])
def test_the_extensions_that_are_left_are_shown(left, note):
    running = instance("Running", allowance={"extensions_left": left})
    assert view.panel(running, 30, NOW)["extension"]["note"] == note


def test_a_template_is_broken_only_if_it_is_missing_or_kimo_says_so():
    assert view.template_problem({}) is view.template_problem({"status": {"ready": True}}) is None
    assert "not exist" in view.template_problem(None)
    assert "no Secret" in view.template_problem({"status": {"message": "no Secret"}})
