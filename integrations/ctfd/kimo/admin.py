"""The organisers' page: settings, all instances, and flags from the wrong team."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

from CTFd.utils.decorators import admins_only
from flask import Blueprint, jsonify, render_template, url_for

from . import accounts, events, guards, settings, view
from .api import Api, Json, KimoError
from .models import KimoSharedFlag

MAX_SHARED_FLAGS = 500

routes = Blueprint("kimo_admin", __name__)


@routes.before_request
@admins_only
def check_admin() -> None:
    guards.check_player()


@routes.errorhandler(KimoError)
def explain(error: KimoError) -> tuple[Json, int]:
    return {"message": _cause(error)}, error.http_status


@routes.get("/admin")
def page() -> Any:
    try:
        instances, problem = settings.connect().instances(), None
    except KimoError as error:
        instances, problem = [], _cause(error)
    (url, key), events_url = settings.address(), settings.stored("events_url")
    return render_template(
        "plugins/kimo/templates/admin.html",
        url=url,
        has_key=bool(key),
        is_from_environment=settings.is_from_environment(),
        has_events=bool(settings.stored("events_secret")),
        events_url=events_url or url_for("kimo_notices.receive", _external=True),
        problem=problem,
        instances=instances,
        cases=KimoSharedFlag.query.order_by(KimoSharedFlag.id.desc()).limit(MAX_SHARED_FLAGS).all(),
        display_name=accounts.display_name,
        phase=view.phase,
        utc=lambda at: datetime.fromtimestamp(at, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
    )


@routes.get("/admin/templates")
def templates() -> Any:
    return jsonify(
        [
            {"name": it["metadata"]["name"], "is_ready": bool(it.get("status", {}).get("ready"))}
            for it in settings.connect().templates()
        ]
    )


@routes.post("/admin/settings")
def save_settings() -> Json:
    if settings.is_from_environment():
        guards.refuse(409, "KIMO_URL and KIMO_API_KEY are set in the environment.")
    url, key = _field("url"), _field("key")
    if not url.startswith(("http://", "https://")) or "@" in url:
        guards.refuse(400, "Give a URL like http://kimo-api.kimo-system:8080.")
    # Try them first, so that a typo cannot replace settings that work.
    Api(url, key).templates()
    settings.store(url=url, api_key=key)
    return {}


@routes.post("/admin/events")
def connect_events() -> Json:
    url, secret = _field("url"), settings.stored("events_secret") or events.new_secret()
    settings.connect().send_events_to(url, secret)
    settings.store(events_url=url, events_secret=secret)
    return {}


@routes.post("/admin/extend")
def extend() -> Json:
    settings.connect().extend(_field("name"), {"by": _field("by")})
    return {}


@routes.post("/admin/stop")
def stop() -> Json:
    settings.connect().stop(_field("name"))
    return {}


def _field(name: str) -> str:
    value = guards.body().get(name)
    if not isinstance(value, str) or not value.strip():
        guards.refuse(400, f"The field {name} is missing.")
    return value.strip()


def _cause(error: KimoError) -> str:
    return error.message if error.message.startswith(error.code) else f"{error.code}: {error}"
