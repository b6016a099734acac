"""The organisers' page: settings, all instances, and flags from the wrong team."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from CTFd.utils.decorators import admins_only
from flask import Blueprint, Response, jsonify, render_template, url_for

from . import accounts, cases, evidence, extension, guards, receiver, settings, view
from .api import EXAMPLE_URL, Api, Json, KimoError, is_base_url, rfc3339
from .models import KimoChallenge

MAX_SHOWN_CASES = 500

routes = Blueprint("kimo_admin", __name__)
routes.after_request(guards.forbid_caching)


@routes.before_request
@admins_only
def check_admin() -> None:
    guards.check_player()


@routes.errorhandler(KimoError)
def explain(error: KimoError) -> tuple[Json, int]:
    cause = error.message if error.message.startswith(error.code) else f"{error.code}: {error}"
    return {"message": cause, "is_outcome_unknown": error.is_outcome_unknown}, error.http_status


@routes.get("/admin")
def page() -> Any:
    """Asks nothing of KIMO, so that the settings can be mended while it hangs."""
    (url, key), events_url = settings.address(), settings.stored("events_url")
    all_cases = cases.everything()
    return render_template(
        "plugins/kimo/templates/admin.html",
        url=url,
        example_url=EXAMPLE_URL,
        has_key=bool(key),
        is_from_environment=settings.is_from_environment(),
        events_url=events_url or url_for("kimo_receiver.receive", _external=True),
        cases=all_cases[:MAX_SHOWN_CASES],
        case_count=len(all_cases),
        utc=rfc3339,
    )


@routes.get("/admin/overview")
def overview() -> Json:
    """All that the page shows of KIMO."""
    api = settings.connect()
    known = {it["metadata"]["name"]: it for it in api.templates()}
    instances, find = api.instances(), functools.cache(accounts.find)
    return {
        "instances": [_row(instance, api.now, find) for instance in instances],
        "events": receiver.status(instances, api.now),
        "broken": [
            {"id": it.id, "name": it.name, "problem": f"The template {it.template} {problem}"}
            for it in KimoChallenge.query.all()
            if (problem := view.template_problem(known.get(it.template)))
        ],
    }


@routes.get("/admin/templates")
def templates() -> Any:
    return jsonify(
        [
            {"name": it["metadata"]["name"], "problem": view.template_problem(it)}
            for it in settings.connect().templates()
        ]
    )


@routes.get("/admin/cases.csv")
def cases_csv() -> Any:
    headers = {"Content-Disposition": "attachment; filename=shared-flags.csv"}
    return Response(evidence.as_csv(cases.everything()), mimetype="text/csv", headers=headers)


@routes.post("/admin/settings")
def save_settings() -> Json:
    if settings.is_from_environment():
        guards.refuse(409, "KIMO_URL and KIMO_API_KEY are set in the environment.")
    url, key = guards.text_field("url"), guards.text_field("key")
    if not is_base_url(url):
        guards.refuse(400, f"Give a URL like {EXAMPLE_URL}, with no ?, # or @.")
    # Try them first, so that a typo cannot replace settings that work.
    Api(url, key).templates()
    settings.store(url=url, api_key=key)
    return {}


@routes.post("/admin/events")
def connect_events() -> Json:
    receiver.register(guards.text_field("url"))
    return {}


@routes.post("/admin/events/test")
def test_events() -> Json:
    receiver.send_test(settings.connect())
    return {}


@routes.post("/admin/extend")
def extend() -> Json:
    """Counts from the `deadline` or `ttl` that the page showed, so that a retry adds nothing."""
    name, by, api = guards.text_field("name"), guards.text_field("by"), settings.connect()
    ttl = str(guards.body().get("ttl"))
    api.extend(name, extension.for_organiser(by, guards.time_field("deadline"), ttl))
    return {"warnings": api.warnings}


@routes.post("/admin/stop")
def stop() -> Json:
    api = settings.connect()
    api.stop(guards.text_field("name"))
    return {"warnings": api.warnings}


def _row(instance: Json, now: float, find: Callable[[str], Any]) -> Json:
    spec, phase = instance["spec"], view.phase(instance)
    team, player = find(spec["team"]), find(spec.get("player", ""))
    deadline = view.own_deadline(instance)
    is_live = phase not in view.ENDED
    return {
        "id": instance["metadata"]["uid"],
        "name": instance["metadata"]["name"],
        "template": spec["templateRef"],
        "team": team.name if team else spec["team"],
        "player": player.name if player else spec.get("player"),
        "is_banned": any(account and account.banned for account in (team, player)),
        "phase": phase,
        "message": instance.get("status", {}).get("message"),
        "deadline": deadline,
        "ttl": instance.get("ttl"),
        "seconds_left": view.seconds_left(deadline, now) if deadline and is_live else None,
    }
