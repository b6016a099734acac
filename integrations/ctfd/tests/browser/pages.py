"""Finding things on the plugin's pages."""

import re

MARKUP = "<img src=x onerror=alert(1)>"


def button(page, name):
    return page.locator("kimo-panel").get_by_role("button", name=re.compile(f"^{name}"))


def panel_of(visit, user, challenge):
    page = visit(user, f"/challenges#challenge-{challenge}")
    return page, page.locator("kimo-panel")
