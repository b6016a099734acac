"""What players do, in a browser."""

import hashlib
import re

from cluster import until
from pages import MARKUP, button, panel_of
from playwright.sync_api import expect


def hand_in(page, flag):
    page.fill("#challenge-input", flag)
    page.press("#challenge-input", "Enter")
    return page.locator(".notification-row .alert strong")


def test_two_teams_play_from_start_to_a_solved_flag(cluster, site, visit, photograph):
    cluster.template("notes", pow={"enabled": True, "difficulty": 18})
    text = "Someone left a draft where no search engine will look."
    challenge = site.challenge("notes", name="Notes", description=text, stop_on_solve=True)
    red, blue = site.team("Red"), site.team(f"Blue {MARKUP}")
    (red_page, red_panel), (blue_page, blue_panel) = (
        panel_of(visit, user, challenge) for user in (red, blue)
    )

    button(red_page, "Start").click()
    expect(red_panel).to_contain_text("is running")
    expect(red_panel.get_by_role("timer")).to_have_text(re.compile(r"2\d:\d\d left"))
    reds = cluster.instances("notes")[red.account]
    photograph(red_page.locator(".modal-content").filter(has=red_panel), "player")
    button(red_page, "Copy").click()
    expect(button(red_page, "Copied")).to_be_visible()
    assert red_page.evaluate("navigator.clipboard.readText()") == reds["status"]["endpoint"]

    expect(button(blue_page, "Start")).to_be_visible()
    theirs = {"name": reds["metadata"]["name"], "team": red.account}
    for action in ("extend", "restart", "stop"):
        assert blue.kimo(challenge, action, theirs).status_code == 404
    assert blue.send("POST", "/plugins/kimo/admin/stop", theirs).status_code == 403
    assert cluster.instances("notes")[red.account]["spec"] == reds["spec"]
    button(blue_page, "Start").click()
    expect(blue_panel).to_contain_text(cluster.endpoint("notes", blue.account))
    expect(blue_panel).not_to_contain_text(reds["status"]["endpoint"])
    assert site.player(red.team).kimo(challenge).json()["endpoints"] == [reds["status"]["endpoint"]]

    button(red_page, "Extend by 30 min").click()
    expect(red_panel.get_by_role("timer")).to_have_text(re.compile(r"5\d:\d\d left"))
    button(red_page, "Restart").click()
    pod = reds["status"]["podName"]
    until(lambda: cluster.instances("notes")[red.account]["status"].get("podName", pod) != pod)

    red_flag, blue_flag = (cluster.flag("notes", user.account) for user in (red, blue))
    expect(hand_in(blue_page, red_flag)).to_have_text("Incorrect")
    expect(hand_in(red_page, red_flag)).to_have_text("Correct")
    expect(button(red_page, "Start")).to_be_visible()
    assert list(cluster.instances("notes")) == [blue.account]

    admin = visit(site.admin, "/plugins/kimo/admin")
    cells = admin.locator("#kimo-cases tbody td")
    expect(cells).to_contain_text(["Notes", f"Blue {MARKUP}", "Red"])
    expect(admin.locator("#kimo-instances")).to_contain_text(f"Blue {MARKUP}")
    photograph(admin, "admin")

    button(blue_page, "Stop").click()
    expect(button(blue_page, "Start")).to_be_visible()
    expect(hand_in(blue_page, blue_flag)).to_have_text("Correct")
    assert len(site.admin.api("GET", f"challenges/{challenge}/solves")) == 2


def test_a_team_waits_in_the_queue_and_only_the_owner_is_warned(cluster, site, visit, photograph):
    cluster.template("scarce", maxInstances=1)
    challenge = site.challenge("scarce", name=f"Scarce {MARKUP}")
    first, second = site.team("First"), site.team("Second")
    first.kimo(challenge, "start").raise_for_status()
    cluster.endpoint("scarce", first.account)
    page, panel = panel_of(visit, second, challenge)
    button(page, "Start").click()
    expect(panel).to_contain_text("number 1 in the queue")

    elsewhere = visit(first, "/scoreboard")
    cluster.kubectl("kimo", "set-expiry", f"scarce-{first.account}", "--ttl=59s")
    warning = elsewhere.locator("#kimo-notices")
    expect(warning).to_contain_text(f"Your instance of Scarce {MARKUP} ends in")
    photograph(elsewhere, "warning")
    assert second.send("GET", "/plugins/kimo/notices").json() == []

    first.kimo(challenge, "extend").raise_for_status()
    until(lambda: first.send("GET", "/plugins/kimo/notices").json() == [])
    expect(warning).to_be_empty()
    first.kimo(challenge, "stop").raise_for_status()
    expect(panel).to_contain_text("is running")


def test_extend_says_why_not_yet_and_why_no_more(cluster, site, visit, photograph):
    cluster.template("limited")
    challenge, user = site.challenge("limited"), site.team("Limited")
    page, panel = panel_of(visit, user, challenge)
    # The countdown must not go by this.
    page.clock.set_system_time("2001-01-01")
    try:
        cluster.apply("LifecyclePolicy", "all", spec={"limits": {"extendWindow": "10m"}})
        button(page, "Start").click()
        expect(panel).to_contain_text(re.compile(r"You can extend it in 1\d:\d\d"))
        expect(button(page, "Extend")).to_be_disabled()
        assert user.kimo(challenge, "extend").status_code == 403
        photograph(panel, "not-yet")

        cluster.apply("LifecyclePolicy", "all", spec={"limits": {"maxLifetime": "40m"}})
        expect(panel).to_contain_text("Only 10 min can be added")
        button(page, "Extend by 10 min").click()
        expect(panel).to_contain_text("already runs for as long as the organisers allow")
        expect(panel.get_by_role("timer")).to_have_text(re.compile(r"3\d:\d\d left"))
    finally:
        cluster.kubectl("delete", "lifecyclepolicy", "all")


def test_the_proof_of_work_is_right_for_every_length_of_challenge(site, visit):
    page = visit(site.admin, "/")
    solve = """challenge => new Promise(resolve => {
        const worker = new Worker("/plugins/kimo/assets/pow.js");
        worker.onmessage = ({ data }) => data.nonce && resolve(data.nonce, worker.terminate());
        worker.postMessage({ challenge, difficulty: 12 });
    })"""
    for length in (0, 39, 40, 48, 55, 62, 63, 64, 103, 104, 127, 200):
        nonce = page.evaluate(solve, "c" * length)
        digest = hashlib.sha256(f"{'c' * length}:{int(nonce)}".encode()).hexdigest()
        assert digest.startswith("000"), length
