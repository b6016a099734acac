"""The organisers' page."""

import csv
import io
import re
import socket

from cluster import until
from pages import MARKUP
from playwright.sync_api import expect

PAGE = "/plugins/kimo/admin"


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def row_of(page, text):
    return page.locator("#kimo-instances").get_by_role("row").filter(has_text=text)


def test_it_extends_stops_and_never_shows_the_key(cluster, site, visit):
    cluster.template("managed")
    challenge, user = site.challenge("managed"), site.team("Manager")
    user.start(cluster, challenge, "managed")
    page = visit(site.admin, PAGE)
    result, row = page.locator("#kimo-result"), row_of(page, "Manager")
    for path in (PAGE, "/api/v1/configs", "/admin/export/csv?table=kimo_settings"):
        assert cluster.key not in site.admin.send("GET", path).text

    page.fill("[name=key]", "a slip")
    press(page, "Test and save")
    expect(result).to_contain_text("unauthorized")
    page.locator("[data-kimo=settings] [name=url]").fill(f"{cluster.url}/api/v1/health?")
    press(page, "Test and save")
    expect(result).to_contain_text("like http://kimo-api.kimo-system, with no ?")
    page.fill("#kimo-by", "2days")
    press(row, "Extend")
    expect(result).to_contain_text('write "48h"')
    page.fill("#kimo-by", "1h")
    with cluster.policy(mode="Warn", limits={"maxLifetime": "40m"}):
        press(row, "Extend")
        expect(result).to_contain_text(re.compile("Extended managed of Manager.*Warning.*40m"))
    expect(row).to_contain_text(re.compile(r"1:2\d:\d\d"))
    expect(row.get_by_role("button", name="Extend")).to_be_focused()
    press(row, "Stop")
    expect(row).to_have_count(0)
    assert page.questions == ["Stop managed of Manager?"]


def test_bulk_actions_reach_what_the_filter_shows_and_fit_a_phone(cluster, site, visit, photograph):
    cluster.template("bulk")
    challenge = site.challenge("bulk")
    users = [site.team(name) for name in ("W" * 100 + " crowd", f"{MARKUP} crowd", "Spared")]
    for user in users:
        user.start(cluster, challenge, "bulk")
    users[0].attempt(challenge, cluster.flag("bulk", users[1].account))
    for width in (360, 800, 1100):
        page = visit(site.admin, PAGE, width)
        page.fill("#kimo-filter", "bulk")
        expect(row_of(page, "bulk")).to_have_count(3)
        photograph(page, f"admin-{width}", full_page=True)
        right = "all => Math.max(...all.map(it => it.getBoundingClientRect().right))"
        assert page.locator("#kimo-admin *").evaluate_all(right) <= width

    page.check("#kimo-select-all")
    page.fill("#kimo-filter", "CROWD bulk")
    press(page, "Extend selected")
    expect(page.locator("#kimo-result")).to_contain_text("Extended 2 of 2")
    assert [it.kimo(challenge).json()["seconds_left"] > 1800 for it in users] == [True, True, False]
    press(page, "Stop selected")
    expect(page.locator("#kimo-result")).to_contain_text("Stopped 2 of 2")
    assert f"bulk of {MARKUP} crowd" in page.questions[-1]
    until(lambda: list(cluster.instances("bulk")) == [users[2].account])


def test_a_hanging_kimo_and_lost_answers(cluster, site, relay, visit):
    cluster.template("lossy")
    challenge, user = site.challenge("lossy"), site.team("Lost")
    user.start(cluster, challenge, "lossy")
    relay.is_answering.clear()
    page = visit(site.admin, PAGE)
    result, row = page.locator("#kimo-result"), row_of(page, "lossy")
    expect(page.locator("#kimo-connection")).to_have_text("Still waiting for KIMO…")
    relay.is_answering.set()
    expect(page.locator("#kimo-connection")).to_be_hidden()
    expect(page.locator("#kimo-events")).to_contain_text("another URL of the API")

    relay.after_patch = "hang up"
    press(row, "Extend")
    expect(result).to_contain_text("Extended lossy")
    relay.after_patch = "go down"
    press(row, "Extend")
    expect(result).to_contain_text("safe to repeat")
    relay.is_up, relay.after_patch = True, None
    expect(row).to_contain_text(re.compile(r"1:2\d:\d\d"))
    press(row, "Extend")
    expect(result).to_contain_text("Extended lossy")
    assert 3600 < user.kimo(challenge).json()["seconds_left"] < 5400


def test_the_events_badge_shows_whether_a_real_event_arrived(cluster, site, visit, photograph):
    cluster.template("a-test")
    page = visit(site.admin, PAGE)
    badge = page.locator("#kimo-events .badge")

    def send_events_to(url):
        page.locator("[data-kimo=events] [name=url]").fill(f"{url}/plugins/kimo/events")
        press(page, "Send events here")
        expect(page.locator("#kimo-result")).to_contain_text("Now press Test delivery")

    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        try:
            send_events_to(f"http://127.0.0.1:{dead.getsockname()[1]}")
            press(page, "Test delivery")
            expect(badge).to_have_text("not arriving")
            photograph(page, "events-not-arriving")
        finally:
            send_events_to(site.url)
    press(page, "Test delivery")
    expect(page.locator("#kimo-result")).to_contain_text("launched and stopped")
    expect(badge).to_have_text("arriving")
    expect(row_of(page, "ctfd-test")).to_have_count(0)


def test_a_missing_or_unready_template_is_pointed_out(cluster, site, visit, photograph):
    cluster.template("unready", flagSecretRef={"name": "absent"})
    unready, missing = site.challenge("unready", name=MARKUP), site.challenge("missing")
    warnings = visit(site.admin, PAGE).locator("#kimo-broken")
    expect(warnings).to_contain_text(f"{MARKUP}. The template unready is not ready")
    expect(warnings).to_contain_text("The template missing does not exist")
    photograph(warnings, "broken")
    for challenge, name, words in [(unready, "unready", "absent"), (missing, "missing", "exist")]:
        page = visit(site.admin, f"/admin/challenges/{challenge}")
        expect(page.locator("#kimo-template-problem")).to_contain_text(words)
        expect(page.locator("#kimo-template")).to_have_value(name)
        site.admin.api("DELETE", f"challenges/{challenge}")


def test_a_shared_flag_counts_once_and_outlives_its_challenge_and_teams(cluster, site, visit):
    cluster.template("leaked")
    challenge = site.challenge("leaked", name="Leaked")
    giver, taker = site.team("Giver"), site.team("=1+1")
    giver.start(cluster, challenge, "leaked")
    for _ in range(3):
        taker.attempt(challenge, cluster.flag("leaked", giver.account))
    for path in (f"challenges/{challenge}", f"teams/{giver.team}", f"teams/{taker.team}"):
        site.admin.api("DELETE", path)

    page = visit(site.admin, PAGE)
    cells = page.locator("#kimo-cases tr").filter(has_text="Leaked").locator("td")
    expect(cells).to_contain_text(["Leaked (deleted)", "=1+1 (deleted)", "Giver (deleted)", "3"])
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    (case,) = (row for row in rows if row["owner_id"] == giver.account)
    assert (case["team"], case["count"]) == ("'=1+1 (deleted)", "3")
