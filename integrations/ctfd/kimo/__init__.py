"""KIMO for CTFd: players start, extend and stop their own instances.

`api`, `events`, `fields` and `view` do not import CTFd, and so are tested without it.
"""

from __future__ import annotations

from typing import Any


def load(app: Any) -> None:
    """Called by CTFd as it starts."""
    from CTFd import plugins
    from CTFd.plugins.challenges import CHALLENGE_CLASSES
    from CTFd.plugins.migrations import upgrade

    from . import admin, challenge, notices, player

    upgrade(plugin_name="kimo")
    CHALLENGE_CLASSES["kimo"] = challenge.KimoType
    for module in (admin, notices, player):
        app.register_blueprint(module.routes, url_prefix="/plugins/kimo")
    plugins.register_plugin_assets_directory(app, base_path="/plugins/kimo/assets/")
    plugins.register_plugin_script("/plugins/kimo/assets/notices.js")
    plugins.register_admin_plugin_menu_bar("KIMO", "/plugins/kimo/admin")
