"""What a player is told when an instance cannot start, waits or ends."""

import re
from datetime import UTC, datetime, timedelta

from cluster import until
from pages import MARKUP, button, panel_of
from playwright.sync_api import expect


def from_now(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_a_launch_shows_progress_and_outlives_its_window(cluster, site, visit, photograph):
    cluster.template("worked", pow={"enabled": True, "difficulty": 12})
    challenge, user = site.challenge("worked", name="Worked"), site.team("Worker")
    other = site.challenge("worked", name="Another")
    page, panel = panel_of(visit, user, challenge)
    # The real worker gets its puzzle only when the test says, however lucky its search would be.
    page.evaluate("""() => {
        const post = Worker.prototype.postMessage;
        Worker.prototype.postMessage = function (puzzle) {
            this.onmessage({ data: { tries: 2 ** puzzle.difficulty } });
            window.solve = () => post.call(this, puzzle);
        };
    }""")
    button(page, "Start").click()
    expect(panel.get_by_role("progressbar")).to_have_attribute("value", re.compile(r"0\.63"))
    photograph(panel, "proof-of-work")
    page.locator("#challenge-window .btn-close").first.click()
    tray = page.locator("#kimo-notices")
    expect(tray).to_contain_text("Preparing to start Worked")
    photograph(page, "proof-of-work-closed")

    def open_other():
        page.locator(f"button.challenge-button[value='{other}']").click()
        expect(panel).to_have_attribute("challenge", str(other))

    open_other()
    tray.get_by_role("link").click()
    expect(panel).to_contain_text("Solving a proof of work")
    page.locator("#challenge-window .btn-close").first.click()
    open_other()
    page.evaluate("solve()")
    expect(tray).to_contain_text("Worked has been launched")
    cluster.endpoint("worked", user.account)


def test_the_focus_stays_and_a_refusal_goes_when_it_is_no_longer_true(cluster, site, visit):
    cluster.template("focused")
    challenge, user = site.challenge("focused"), site.team("Focused")
    page, panel = panel_of(visit, user, challenge)
    button(page, "Start").press("Enter")
    expect(panel).to_contain_text("is running")
    expect(panel).to_be_focused()
    button(page, "Extend").press("Enter")
    expect(panel.get_by_role("timer")).to_have_text(re.compile(r"5\d:\d\d left"))
    expect(button(page, "Extend")).to_be_focused()

    def after_a_teammates_stop(route):
        user.kimo(challenge, "stop").raise_for_status()
        until(lambda: cluster.instances("focused") == {})
        route.continue_()

    page.route("**/restart", after_a_teammates_stop)
    button(page, "Restart").click()
    expect(button(page, "Start")).to_be_visible()
    assert "no instance" not in panel.inner_text()


def test_in_a_pause_a_team_is_told_is_warned_and_can_extend(cluster, site, visit, photograph):
    cluster.template("paused")
    challenge, user = site.challenge("paused", name="Paused"), site.team("Resting")
    user.start(cluster, challenge, "paused")
    with site.configured(paused=True):
        assert {user.kimo(challenge, it).status_code for it in ("start", "restart")} == {403}
        cluster.kubectl("kimo", "set-expiry", f"paused-{user.account}", "--ttl=59s")
        page, panel = panel_of(visit, user, challenge)
        expect(panel).to_contain_text("The event is paused")
        expect(page.locator("#kimo-notices")).to_contain_text("Paused ends in")
        photograph(page, "paused")
        page.locator("#kimo-notices").get_by_role("button", name="Extend by 30 min").click()
        expect(panel.get_by_role("timer")).to_have_text(re.compile(r"30:\d\d left"))
    expect(button(page, "Restart")).to_be_visible()
    expect(panel).not_to_contain_text("paused.")


def test_a_team_at_its_limit_sees_what_holds_its_slots(cluster, site, visit, photograph):
    user, stranger = site.team("Full"), site.team("Stranger")
    ids = {}
    for name in ("seen", "unseen", "removed", "wanted"):
        cluster.template(name)
        ids[name] = site.challenge(name, name=f"{name} {MARKUP}")
    for name in ("seen", "unseen", "removed"):
        user.start(cluster, ids[name], name)
    cluster.template("mates", instanceMode="perPlayer")
    site.player(user.team).start(cluster, site.challenge("mates"), "mates")
    user.api("GET", f"challenges/{ids['seen']}")
    for name in ("seen", "unseen"):
        site.admin.api("PATCH", f"challenges/{ids[name]}", {"state": "hidden"})
    site.admin.api("DELETE", f"challenges/{ids['removed']}")

    def stop_by_id(who, template):
        uid = cluster.instances(template)[user.account]["metadata"]["uid"]
        return who.send("POST", "/plugins/kimo/slots/stop", {"id": uid})

    assert stop_by_id(user, "mates").status_code == 403
    stop_by_id(stranger, "seen")
    with cluster.policy(limits={"maxInstancesPerTeam": 4}):
        page, panel = panel_of(visit, user, ids["wanted"])
        button(page, "Start").click()
        names = ["mates (player", "A deleted challenge", f"seen {MARKUP} (hidden)", "A hidden chal"]
        expect(panel.locator(".kimo-holder")).to_contain_text(names)
        expect(button(page, "Stop")).to_have_count(3)
        photograph(panel, "limit")
        button(page, "Stop A deleted challenge").click()
        until(lambda: cluster.instances("removed") == {})
        expect(panel).not_to_contain_text("as many instances")
        button(page, "Start").click()
        expect(panel).to_contain_text("is running")


def test_a_round_that_is_yet_to_open_and_then_is_over(cluster, site, visit, photograph):
    def schedule(start, end):
        times = {"startAt": from_now(start), "endAt": from_now(end)}
        cluster.apply("ChallengeSet", "finals", spec={"challenges": ["timed"], "schedule": times})

    cluster.template("timed")
    schedule(1800, 9000)
    challenge, user = site.challenge("timed"), site.team("Early")
    page, panel = panel_of(visit, user, challenge)
    button(page, "Start").click()
    expect(panel).to_contain_text("round has not begun")
    expect(panel.get_by_role("timer")).to_have_text(re.compile(r"opens in 2\d:\d\d"))
    photograph(panel, "round")
    schedule(-60, 9000)
    expect(panel).to_contain_text("is running")
    schedule(-60, 10)
    until(lambda: user.kimo(challenge).json().get("seconds_left", 0) < 60)
    until(lambda: cluster.instances("timed") == {})
    expect(panel).to_contain_text("round is over")
    button(page, "Start").click()
    expect(panel).to_contain_text("cannot be started any more")


def test_a_broken_challenge_and_an_expired_instance(cluster, site, visit):
    cluster.template("mended", flagSecretRef={"name": "absent"})
    challenge, user = site.challenge("mended"), site.team("Unlucky")
    page, panel = panel_of(visit, user, challenge)
    expect(panel).to_contain_text("is broken")
    button(page, "Start").click()
    expect(button(page, "Stop")).to_be_visible()
    expect(panel).to_contain_text("is broken")
    cluster.template("mended", ttl="3s")
    expect(panel).to_contain_text("has expired")
    until(lambda: cluster.instances("mended") == {})
    page.reload()
    expect(panel).to_contain_text("has expired")


def test_two_teammates_who_press_extend_spend_one_extension(cluster, site, visit):
    cluster.template("twice")
    challenge, one = site.challenge("twice"), site.team("Eager")
    other = site.player(one.team)
    with cluster.policy(limits={"maxExtensions": 3}):
        one.start(cluster, challenge, "twice")
        _, panel = panel_of(visit, other, challenge)
        expect(panel).to_contain_text("3 extensions left")
        old = {"deadline": one.kimo(challenge).json()["extension"]["deadline"]}
        new = {"deadline": one.kimo(challenge, "extend", old).json()["extension"]["deadline"]}
        for user, seen in [(other, new), (other, old), (one, old)]:
            assert "did not count" in user.kimo(challenge, "extend", seen).json()["remark"]
        expect(panel).to_contain_text("2 extensions left")
        expect(panel.get_by_role("timer")).to_have_text(re.compile(r"5\d:\d\d left"))


def test_the_warning_follows_a_last_short_extension_and_links_to_its_challenge(
    cluster, site, visit, photograph
):
    cluster.template("brief", ttl="45s")
    challenge, user = site.challenge("brief", name="Brief #1"), site.team("Hurried")
    page = visit(user, "/scoreboard")
    with cluster.policy(limits={"maxLifetime": "58s"}):
        user.start(cluster, challenge, "brief")
        warning = page.locator("#kimo-notices")
        warning.get_by_role("button", name="Extend by 13 s").click()
        expect(warning).to_contain_text("cannot be extended")
        shown = int(re.search(r"ends in 0:(\d\d)", warning.inner_text())[1])
        assert shown >= user.kimo(challenge).json()["seconds_left"] - 2
        photograph(warning, "warning-at-limit")
        warning.get_by_role("link", name="Brief #1").click()
        expect(page.locator("kimo-panel")).to_have_attribute("challenge", str(challenge))
