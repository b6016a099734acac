"""What organisers do."""

import time

import ctfd
import pytest
from cluster import until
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
    expect(page.locator("#kimo-template")).to_contain_text("formed")
    expect(page.locator("#kimo-template")).to_have_value("")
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
    assert answer.status_code == 400
    assert "temp" in answer.json()["errors"][""][0]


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


def test_an_old_ctfd_starts_and_says_why_the_plugin_is_off(tmp_path):
    with ctfd.running(tmp_path, "users", {}, version="3.7.7") as site:
        assert "needs CTFd 3.8.2" in site.admin.send("GET", "/plugins/kimo/admin").text
        assert "kimo" not in site.admin.api("GET", "challenges/types")
    assert "needs CTFd 3.8.2" in (tmp_path / "log").read_text()


def test_a_ban_stops_the_instances_of_the_team_or_of_the_player(cluster, site):
    cluster.template("teamed")
    cluster.template("personal", instanceMode="perPlayer")
    teamed, personal = site.challenge("teamed"), site.challenge("personal")
    user, bystander = site.team("Banned"), site.team("Bystander")
    user.start(cluster, personal, "personal")
    for one in (user, bystander):
        one.start(cluster, teamed, "teamed")
    site.admin.api("PATCH", f"teams/{user.team}", {"hidden": True})
    site.admin.api("PATCH", f"users/{user.id}", {"banned": True})
    until(lambda: cluster.instances("personal") == {})
    assert user.account in cluster.instances("teamed")
    site.admin.api("PATCH", f"teams/{user.team}", {"banned": True})
    until(lambda: list(cluster.instances("teamed")) == [bystander.account])


def test_in_an_outage_players_are_told_and_no_flag_is_counted(cluster, site, relay, visit):
    cluster.template("fragile")
    challenge, user = site.challenge("fragile", max_attempts=1), site.team("Patient")
    user.kimo(challenge, "start").raise_for_status()
    cluster.endpoint("fragile", user.account)
    flag = cluster.flag("fragile", user.account)
    relay.is_up = False
    page = visit(user, f"/challenges#challenge-{challenge}")
    panel = page.locator("kimo-panel")
    expect(panel).to_contain_text("cannot be reached")
    expect(panel).not_to_contain_text("Loading")
    page.fill("#challenge-input", flag)
    page.press("#challenge-input", "Enter")
    expect(page.locator(".notification-row .alert")).to_contain_text("did not count")
    assert site.admin.api("GET", f"submissions?challenge_id={challenge}") == []

    relay.is_up = True
    expect(panel).to_contain_text("is running")
    expect(panel).not_to_contain_text("cannot be reached")
    assert user.attempt(challenge, flag)["status"] == "correct"
