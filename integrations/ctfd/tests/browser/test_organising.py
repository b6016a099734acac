"""What organisers do."""

import select
import socket
import threading
import time
from urllib.parse import urlsplit

import ctfd
import pytest
from playwright.sync_api import expect


def test_a_challenge_with_dynamic_scoring_is_made_and_edited_in_forms(
    cluster, site, visit, photograph
):
    cluster.template("formed")
    page = visit(site.admin, "/admin/challenges/new")
    is_armed = """() => {
        const form = document.querySelector("#create-chal-entry-div form");
        return form && CTFd.lib.$._data(form, "events")?.submit;
    }"""
    page.wait_for_function(is_armed)
    page.locator("#create-chals-select").get_by_text("kimo").click()
    page.select_option("#kimo-template", "formed")
    page.wait_for_function(is_armed)
    page.select_option("#kimo-function", "linear")
    form = page.locator("#create-chal-entry-div")
    for name, value in {"name": "Formed", "value": "500", "decay": "50", "minimum": "100"}.items():
        form.locator(f"[name={name}]").fill(value)
    photograph(form, "create")
    with page.expect_response("**/api/v1/challenges") as created:
        form.get_by_role("button", name="Create", exact=True).click()
    challenge = created.value.json()["data"]["id"]

    site.admin.api("PATCH", f"challenges/{challenge}", {"state": "visible"})
    site.admin.api("POST", "flags", {"challenge_id": challenge, "type": "static", "content": "x"})
    page = visit(site.admin, f"/admin/challenges/{challenge}")
    page.fill("#kimo-minutes", "5")
    with page.expect_response(lambda response: response.request.method == "PATCH") as updated:
        page.locator("#challenge-update-container").get_by_role(
            "button", name="Update", exact=True
        ).click()
    stored = updated.value.json()["data"]
    assert (stored["template"], stored["extend_minutes"], stored["value"]) == ("formed", 5, 500)

    one, other = site.team("Scoring 1"), site.team("Scoring 2")
    one.kimo(challenge, "start").raise_for_status()
    cluster.endpoint("formed", one.account)
    assert one.attempt(challenge, cluster.flag("formed", one.account))["status"] == "correct"
    assert other.attempt(challenge, "x")["status"] == "correct"
    assert one.api("GET", f"challenges/{challenge}")["value"] == 450
    assert one.account in cluster.instances("formed")


@pytest.mark.parametrize("fields", [{}, {"template": "web", "tempalte": "web"}])
def test_a_faulty_challenge_is_refused_with_the_field(site, fields):
    answer = site.admin.send("POST", "/api/v1/challenges", {"type": "kimo", "name": "x"} | fields)
    assert "temp" in answer.json()["errors"][""][0]


def test_the_admin_page_extends_stops_and_never_shows_the_key(cluster, site, visit):
    cluster.template("managed")
    challenge, user = site.challenge("managed"), site.team("Managed")
    user.kimo(challenge, "start").raise_for_status()
    cluster.endpoint("managed", user.account)
    page = visit(site.admin, "/plugins/kimo/admin")
    for path in ("/plugins/kimo/admin", "/api/v1/configs", "/admin/export/csv?table=kimo_settings"):
        assert cluster.key not in site.admin.send("GET", path).text

    page.fill("[name=key]", "a slip")
    page.get_by_role("button", name="Test and save").click()
    expect(page.locator("#kimo-problem")).to_contain_text("unauthorized")
    row = page.get_by_role("row").filter(has_text="Managed")
    row.get_by_label("Extend by").fill("2days")
    row.get_by_role("button", name="Extend").click()
    expect(page.locator("#kimo-problem")).to_contain_text('write "48h"')
    row.get_by_label("Extend by").fill("1h")
    with page.expect_navigation():
        row.get_by_role("button", name="Extend").click()
    assert user.kimo(challenge).json()["seconds_left"] > 3600
    row.get_by_role("button", name="Stop").click()
    expect(row).to_have_count(0)


def test_each_player_has_their_own_or_all_share_one_as_the_template_says(cluster, site):
    cluster.template("solo", instanceMode="perPlayer")
    cluster.template("common", instanceMode="shared", flag=None)
    solo, common, one = site.challenge("solo"), site.challenge("common"), site.team("Pair")
    other = site.player(one.team)
    one.kimo(solo, "start").raise_for_status()
    assert other.kimo(solo).json()["actions"] == ["start"]
    assert other.kimo(solo, "stop").status_code == 404

    cluster.kubectl("kimo", "launch", "common", "--team=organisers")
    endpoint = cluster.endpoint("common", "organisers")
    assert one.kimo(common).json()["endpoints"] == [endpoint]
    assert [one.kimo(common, action).status_code for action in ("start", "stop")] == [403, 403]


def test_a_team_with_the_id_of_a_deleted_one_inherits_nothing(cluster, site):
    cluster.template("inherited")
    challenge, old = site.challenge("inherited"), site.team("Disbanded")
    old.kimo(challenge, "start").raise_for_status()
    cluster.endpoint("inherited", old.account)
    site.admin.api("DELETE", f"teams/{old.team}")
    time.sleep(1)  # Accounts are told apart by the second of their creation.
    new = site.team("Newcomer")
    assert new.team == old.team
    assert new.kimo(challenge).json()["actions"] == ["start"]
    assert new.attempt(challenge, cluster.flag("inherited", old.account))["status"] == "incorrect"


def test_in_users_mode_with_settings_from_the_environment(cluster, tmp_path):
    cluster.template("single")
    environment = {"KIMO_URL": cluster.url, "KIMO_API_KEY": cluster.key}
    with ctfd.running(tmp_path, "users", environment) as site:
        challenge, one, other = site.challenge("single"), site.player(), site.player()
        one.kimo(challenge, "start", {"team": other.account}).raise_for_status()
        cluster.endpoint("single", one.account)
        assert other.kimo(challenge).json()["actions"] == ["start"]
        flag = cluster.flag("single", one.account)
        assert other.attempt(challenge, flag)["status"] == "incorrect"
        assert one.attempt(challenge, flag)["status"] == "correct"
        moved = {"url": site.url, "key": "x"}
        assert site.admin.send("POST", "/plugins/kimo/admin/settings", moved).status_code == 409


class Relay:
    """A way to KIMO that can be cut."""

    def __init__(self, url):
        self.target, self.is_up = ("127.0.0.1", urlsplit(url).port), True
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            with self.listener.accept()[0] as near, socket.create_connection(self.target) as far:
                while self.is_up:
                    source = select.select([near, far], [], [])[0][0]
                    if not (data := source.recv(65536)):
                        break
                    (far if source is near else near).sendall(data)


def test_in_an_outage_players_are_told_and_no_flag_is_counted(cluster, site, visit):
    cluster.template("fragile")
    challenge, user = site.challenge("fragile", max_attempts=1), site.team("Patient")
    user.kimo(challenge, "start").raise_for_status()
    cluster.endpoint("fragile", user.account)
    flag, relay = cluster.flag("fragile", user.account), Relay(cluster.url)

    def connect(url):
        settings = {"url": url, "key": cluster.key}
        site.admin.send("POST", "/plugins/kimo/admin/settings", settings).raise_for_status()

    try:
        connect(relay.url)
        relay.is_up = False
        page = visit(user, f"/challenges#challenge-{challenge}")
        expect(page.locator("kimo-panel")).to_contain_text("cannot be reached")
        page.fill("#challenge-input", flag)
        page.press("#challenge-input", "Enter")
        expect(page.locator(".notification-row .alert")).to_contain_text("did not count")
        assert site.admin.api("GET", f"submissions?challenge_id={challenge}") == []

        relay.is_up = True
        expect(page.locator("kimo-panel")).to_contain_text("is running")
        assert user.attempt(challenge, flag)["status"] == "correct"
    finally:
        connect(cluster.url)
