"""From KIMO's events to a warning for one team.

CTFd's own notifications go to everyone, so each page asks for its team's instead.
"""

from __future__ import annotations

import json
import time
from typing import Any

from CTFd.models import db
from CTFd.plugins import bypass_csrf_protection
from flask import Blueprint, jsonify, request
from sqlalchemy.exc import IntegrityError

from . import accounts, events, guards, instances, settings, view
from .api import KimoError
from .models import KimoChallenge, KimoEvent

# How long an event is kept to recognise a repeat: longer than KIMO retries it.
RETENTION_SECONDS = 25 * 3600

routes = Blueprint("kimo_notices", __name__)
routes.after_request(guards.forbid_caching)


@routes.post("/events")
@bypass_csrf_protection
def receive() -> tuple[str, int]:
    guards.check_size()
    body, now = request.get_data(), int(time.time())
    headers = {name.lower(): value for name, value in request.headers.items()}
    if not events.is_genuine(settings.stored("events_secret"), headers, body, now):
        guards.refuse(401, "The signature is wrong, or too old.")
    event = json.loads(body)
    is_warning = event["type"] == "instance.expiring" and event["expires_at"]
    about = {"namespace": event["namespace"], "instance": event["instance"]}
    try:
        KimoEvent.query.filter(KimoEvent.received < now - RETENTION_SECONDS).delete()
        warnings = KimoEvent.query.filter(KimoEvent.warn_until.isnot(None))
        warnings.filter_by(**about).update({"warn_until": None})
        db.session.add(
            KimoEvent(
                event_id=event["id"],
                received=now,
                template=event["challenge"],
                team=event["team"],
                player=event["player"],
                warn_until=view.unix(event["expires_at"]) if is_warning else None,
                **about,
            )
        )
        db.session.commit()
    except IntegrityError:
        # KIMO has delivered this event before.
        db.session.rollback()
    return "", 204


@routes.get("/notices")
def notices() -> Any:
    guards.check_player()
    account, now = accounts.logged_in(), int(time.time())
    due = KimoEvent.query.filter(KimoEvent.warn_until > now).filter_by(team=account.team).all()
    shown = [
        {"id": event.event_id, "challenge": challenge.name, "seconds_left": event.warn_until - now}
        for event in due
        if event.player in (None, account.player) and (challenge := _challenge_of(event))
    ]
    return jsonify(shown)


def _challenge_of(event: KimoEvent) -> KimoChallenge | None:
    challenges = KimoChallenge.query.filter_by(template=event.template)
    try:
        # A receiver hears of every namespace, and another CTF may have the same names.
        if instances.template(settings.connect(), event.template).namespace != event.namespace:
            return None
    except KimoError:
        pass  # With KIMO down, a warning that may be another CTF's is better than none.
    return next(filter(guards.is_open, challenges), None)
