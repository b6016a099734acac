import os
import shutil

import cluster as local
import ctfd
import pytest
from playwright.sync_api import expect, sync_playwright
from relay import relaying

expect.set_options(timeout=local.PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with local.running(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="session")
def site(cluster, tmp_path_factory):
    """In teams mode, and connected through the settings page's routes."""
    folder = tmp_path_factory.mktemp("teams")
    with ctfd.shared_cache(folder) as cache, ctfd.running(folder, "teams", cache) as site:
        for form, fields in [
            ("settings", {"url": cluster.url, "key": cluster.key}),
            ("events", {"url": f"{site.url}/plugins/kimo/events"}),
        ]:
            site.admin.send("POST", f"/plugins/kimo/admin/{form}", fields).raise_for_status()
        yield site


@pytest.fixture
def relay(cluster, site):
    """Puts a Relay between the site and KIMO."""

    def connect(url):
        settings = {"url": url, "key": cluster.key}
        site.admin.send("POST", "/plugins/kimo/admin/settings", settings).raise_for_status()

    with relaying(cluster.url) as relay:
        connect(relay.url)
        yield relay
    connect(cluster.url)


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "Install Chromium, or name its program in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(chromium):
    """Opens a page as a user. None of the plugin's scripts may fail on it."""
    contexts, faults = [], []

    def visit(user, path, width=1100):
        context = chromium.new_context(viewport={"width": width, "height": 800})
        contexts.append(context)
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        session = user.http.cookies["session"]
        context.add_cookies([{"name": "session", "value": session, "url": user.url}])
        page = context.new_page()
        page.questions = []
        page.on("dialog", lambda dialog: page.questions.append(dialog.message) or dialog.accept())
        page.on("pageerror", lambda error: "plugins/kimo" in error.stack and faults.append(error))
        page.goto(user.url + path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def photograph(tmp_path_factory):
    def photograph(subject, name, **options):
        subject.screenshot(
            path=tmp_path_factory.getbasetemp() / f"{name}.png", animations="disabled", **options
        )

    return photograph
