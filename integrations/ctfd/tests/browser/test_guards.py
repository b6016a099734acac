"""Who is turned away."""

import base64
import hmac
import itertools
import json
import time

import pytest
import requests
from cluster import until
from ctfd import User

NAMES = (f"Guarded {number}" for number in itertools.count())


@pytest.fixture(scope="module", autouse=True)
def _template(cluster):
    cluster.template("guarded")
    yield
    assert cluster.instances("guarded") == {}


@pytest.fixture
def user(site):
    return site.team(next(NAMES))


def statuses(user, challenge, **options):
    """Of every route of a challenge."""
    path = f"/plugins/kimo/challenges/{challenge}"
    reads = [user.send("GET", path + tail, {}, **options) for tail in ("", "/puzzle")]
    actions = ("start", "extend", "restart", "stop")
    writes = [user.send("POST", f"{path}/{action}", **options) for action in actions]
    return {response.status_code for response in reads + writes}


@pytest.mark.parametrize(
    "settings",
    [
        {"start": 4_000_000_000},
        {"end": 1},
        {"end": 1, "view_after_ctf": True},
        {"verify_emails": True},
    ],
)
def test_outside_the_event(site, user, settings):
    challenge = site.challenge("guarded")
    with site.configured(**settings):
        assert statuses(user, challenge) == {403}
        assert user.send("GET", "/plugins/kimo/notices").status_code == 403
        assert site.admin.kimo(challenge).status_code == 200
    assert user.kimo(challenge).status_code == 200


def test_a_challenge_that_is_scheduled_or_for_another_audience(site, user):
    if not site.admin.send("GET", "/api/v1/modules").ok:
        pytest.skip("This CTFd has no schedules or audiences.")
    assert statuses(user, site.challenge("guarded", scheduled_at="2099-01-01T00:00:00Z")) == {404}
    assert user.kimo(site.challenge("guarded", scheduled_at="2001-01-01T00:00:00Z")).ok
    module = site.admin.api("POST", "modules", {"name": "Finalists"})["id"]
    restricted = site.challenge("guarded", module_id=module)
    assert statuses(user, restricted) == {404}
    audience = site.admin.api("POST", "audiences", {"name": "Finalists"})["id"]
    site.admin.api("POST", f"audiences/{audience}/members", {"team_id": user.team})
    site.admin.api("POST", f"modules/{module}/audiences", {"audience_id": audience})
    assert user.kimo(restricted).ok


def test_hidden_and_locked_challenges_and_prerequisites(site, user):
    for state in ("hidden", "locked"):
        assert statuses(user, site.challenge("guarded", state=state)) == {404}
    first = site.challenge("guarded")
    site.admin.api("POST", "flags", {"challenge_id": first, "type": "static", "content": "x"})
    second = site.challenge("guarded", requirements={"prerequisites": [first]})
    assert statuses(user, second) == {404}
    assert user.attempt(first, "x")["status"] == "correct"
    assert user.kimo(second).status_code == 200


def test_without_a_login_or_a_team(site):
    challenge, stranger = site.challenge("guarded"), User(site.url)
    assert statuses(stranger, challenge) == statuses(site.player(), challenge) == {403}


@pytest.mark.parametrize("banned", ["users", "teams"])
def test_a_ban_holds_for_a_token_too(site, user, banned):
    challenge = site.challenge("guarded")
    token = {"Authorization": f"Token {user.api('POST', 'tokens')['value']}"}
    who = user.id if banned == "users" else user.team
    site.admin.api("PATCH", f"{banned}/{who}", {"banned": True})
    assert statuses(user, challenge) == {403}
    path = f"/plugins/kimo/challenges/{challenge}/start"
    assert User(site.url).send("POST", path, headers=token).status_code == 403


def test_a_request_that_another_site_could_make(site, user):
    paths = [(user, f"challenges/{site.challenge('guarded')}/start"), (site.admin, "admin/stop")]
    for who, path in paths:
        url, cookies = f"{site.url}/plugins/kimo/{path}", who.http.cookies
        assert requests.post(url, json={"name": "x"}, cookies=cookies).status_code == 403
        # As a browser sends it to a site behind basic authentication.
        assert (
            requests.post(url, {"name": "x"}, cookies=cookies, auth=("a", "b")).status_code == 403
        )


def test_a_player_on_the_organisers_routes(user):
    for path in ("", "/templates", "/overview", "/cases.csv"):
        assert user.send("GET", f"/plugins/kimo/admin{path}", {}).status_code == 403
    for path in ("settings", "events", "events/test", "extend", "stop"):
        assert user.send("POST", f"/plugins/kimo/admin/{path}").status_code == 403


def test_too_much_or_too_often(site, user):
    challenge = site.challenge("guarded")
    assert user.kimo(challenge, "start", {"powChallenge": "x" * 20_000}).status_code == 413
    url, as_json = f"{site.url}/plugins/kimo/challenges/{challenge}/start", "application/json"
    for body in ("[" * 5000, "[]", "{"):
        assert user.http.post(url, body, headers={"Content-Type": as_json}).status_code == 400
    # Enough for one minute's share, even if another begins in between.
    assert {user.kimo(challenge, "stop").status_code for _ in range(42)} == {404, 429}
    assert {site.admin.kimo(challenge, "stop").status_code for _ in range(42)} == {404}


def test_events_that_are_forged_repeated_or_of_another_namespace(cluster, site, user):
    cluster.template("warned")
    user.start(cluster, site.challenge("warned"), "warned")
    name = f"warned-{user.account}"
    cluster.kubectl("kimo", "set-expiry", name, "--ttl=59s")
    until(lambda: user.send("GET", "/plugins/kimo/notices").json())
    secret = cluster.secret("kimo-api-receiver", "secret", "kimo-system")

    def deliver(id, type, key=secret, namespace="default"):
        about = {"instance": name, "namespace": namespace, "challenge": "warned"}
        about |= {"started_at": "2027-01-01T00:00:00Z", "endpoints": ["nc host 1"]}
        whose = {"team": user.account, "player": None, "expires_at": "2099-01-01T00:00:00Z"}
        body, now = json.dumps({"id": id, "type": type} | about | whose), str(int(time.time()))
        digest = hmac.digest(base64.b64decode(key[6:]), f"{id}.{now}.{body}".encode(), "sha256")
        signature = "v1," + base64.b64encode(digest).decode()
        headers = {"webhook-id": id, "webhook-timestamp": now, "webhook-signature": signature}
        status = requests.post(f"{site.url}/plugins/kimo/events", body, headers=headers).status_code
        return status, [notice["id"] for notice in user.send("GET", "/plugins/kimo/notices").json()]

    assert deliver("0", "instance.running") == (204, [])
    assert deliver("1", "instance.extended") == (204, [])
    assert deliver("a", "instance.expiring", key="whsec_AAAA") == (401, [])
    assert deliver("b", "instance.expiring", namespace="other") == (204, [])
    assert deliver("c", "instance.expiring") == (204, ["c"])
    assert deliver("c", "instance.expiring") == (204, ["c"])
    assert deliver("2", "instance.extended") == (204, ["2"])
    assert deliver("d", "instance.running") == (204, [])
    assert deliver("c", "instance.expiring") == (204, [])
