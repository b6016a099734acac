"""KIMO for CTFd: players start, extend and stop their own instances.

`api`, `compat`, `delivery`, `events`, `evidence`, `extension`, `fields` and `view` do not import
CTFd, and so are tested without it.
"""

from __future__ import annotations

from typing import Any

from . import compat


def load(app: Any) -> None:
    """Called by CTFd as it starts."""
    from CTFd import plugins

    plugins.register_admin_plugin_menu_bar("KIMO", "/plugins/kimo/admin")
    if problem := compat.version_problem(app.VERSION):
        _explain(app, problem)
        return

    from CTFd.plugins.challenges import CHALLENGE_CLASSES

    from . import admin, bans, cases, challenge, notices, player, receiver, schema

    schema.upgrade()
    CHALLENGE_CLASSES["kimo"] = challenge.KimoType
    for module in (admin, notices, player, receiver):
        app.register_blueprint(module.routes, url_prefix="/plugins/kimo")
    app.before_request(cases.keep_names_before_deletion)
    app.after_request(bans.stop_instances_after_ban)
    plugins.register_plugin_assets_directory(app, base_path="/plugins/kimo/assets/")
    plugins.register_plugin_script("/plugins/kimo/assets/notices.js")


def _explain(app: Any, problem: str) -> None:
    """Says why the plugin is off, in the log and in place of the organisers' page."""
    from CTFd.utils.decorators import admins_only
    from flask import render_template

    def page() -> Any:
        return render_template("plugins/kimo/templates/unsupported.html", problem=problem)

    app.logger.error(problem)
    app.add_url_rule("/plugins/kimo/admin", "kimo_unsupported", admins_only(page))
