"""CTFd as a receiver of KIMO's events: registering it, taking events in, and testing it."""

from __future__ import annotations

import json
import secrets
import time

from CTFd.cache import cache
from CTFd.models import db
from CTFd.plugins import bypass_csrf_protection
from flask import Blueprint, request
from sqlalchemy import func
from sqlalchemy.exc import IntegrityError

from . import delivery, events, guards, settings, view
from .api import Api, Json, KimoError, unix
from .models import KimoEvent

# How long an event is kept to recognise a repeat: longer than KIMO retries it.
RETENTION_SECONDS = 25 * 3600
# How long a test waits for the controller to notice its instance.
TEST_TIMEOUT_SECONDS = 5
# Times in the cache, which no backup holds: a copy of the site must prove itself anew.
RECEIVED_KEY = "kimo_event_received"
TESTED_KEY = "kimo_event_tested"

routes = Blueprint("kimo_receiver", __name__)


@routes.post("/events")
@bypass_csrf_protection
def receive() -> tuple[str, int]:
    guards.check_size()
    body, now = request.get_data(), time.time()
    headers = {name.lower(): value for name, value in request.headers.items()}
    if not events.is_genuine(settings.stored("events_secret"), headers, body, now):
        guards.refuse(401, "The signature is wrong, or too old.")
    try:
        _store(json.loads(body), int(now))
    except IntegrityError:
        # KIMO has delivered this event before.
        db.session.rollback()
    cache.set(RECEIVED_KEY, time.time(), timeout=RETENTION_SECONDS)
    return "", 204


def _store(event: Json, now: int) -> None:
    about = {"namespace": event["namespace"], "instance": event["instance"]}
    KimoEvent.query.filter(KimoEvent.received < now - RETENTION_SECONDS).delete()
    warnings = KimoEvent.query.filter(KimoEvent.warn_until.isnot(None)).filter_by(**about)
    was_warned = warnings.update({"warn_until": None}) > 0
    # `instance.extended` means that the phase stayed, so an instance that was Expiring still is.
    is_warning = event["type"] == "instance.expiring" or (
        event["type"] == "instance.extended" and was_warned
    )
    db.session.add(
        KimoEvent(
            event_id=event["id"],
            received=now,
            type=event["type"][:64],
            reason=(event.get("reason") or "")[:128],
            template=event["challenge"],
            team=event["team"],
            player=event["player"],
            warn_until=unix(event["expires_at"]) if is_warning and event["expires_at"] else None,
            **about,
        )
    )
    db.session.commit()


def register(url: str) -> None:
    """Tells KIMO to send its events to `url`."""
    # A new secret shuts out an earlier KIMO, whose events would pass for this one's.
    kept_secret = "" if _is_registered_elsewhere() else settings.stored("events_secret")
    secret = kept_secret or events.new_secret()
    settings.connect().send_events_to(url, secret)
    settings.store(
        events_url=url,
        events_secret=secret,
        events_api_url=settings.address()[0],
        events_since=int(time.time()),
    )
    for key in (RECEIVED_KEY, TESTED_KEY):
        cache.delete(key)


def send_test(api: Api) -> None:
    """Makes the controller send real events, by launching an instance and stopping it at once."""
    started = time.time()
    name = _launch_any(api)
    try:
        timeout = time.monotonic() + TEST_TIMEOUT_SECONDS
        while "status" not in api.instance(name) and time.monotonic() < timeout:
            time.sleep(0.2)
    finally:
        api.stop(name)
    cache.set(TESTED_KEY, started, timeout=RETENTION_SECONDS)


def _launch_any(api: Api) -> str:
    """Launches the first template that allows it, for a team that nobody is in."""
    team, cause = f"ctfd-test-{secrets.token_hex(4)}", ""
    for template in api.templates():
        spec, name = template["spec"], template["metadata"]["name"]
        is_special = spec.get("instanceMode") == "shared" or spec.get("pow", {}).get("enabled")
        if is_special or view.template_problem(template):
            continue
        player = team if spec.get("instanceMode") == "perPlayer" else None
        try:
            launched = api.launch({"template": name, "team": team, "player": player})
            return str(launched["metadata"]["name"])
        except KimoError as error:
            if error.is_outage:
                raise
            cause = f" KIMO refused {name}: {error}"
    return guards.refuse(
        409,
        "A test needs a ready template that is not shared and has no proof of work. "
        f"Start any challenge instead.{cause}",
    )


def status(instances: list[Json], kimo_now: float) -> Json:
    """The badge on the organisers' page."""
    if not settings.stored("events_secret"):
        return delivery.badge("warning", "not set", "Players get no warnings.")
    if _is_registered_elsewhere():
        text = "Events were set up at another URL of the API. Press Send events here."
        return delivery.badge("danger", "not set", text)
    now, since = time.time(), int(settings.stored("events_since") or 0)
    due = [at for at in delivery.transition_times(instances, now - kimo_now) if at > since]
    if tested := cache.get(TESTED_KEY):
        due.append(tested)
    confirmed = cache.get(RECEIVED_KEY)
    received = confirmed or db.session.query(func.max(KimoEvent.received)).scalar()
    return delivery.judge(due, received, bool(confirmed), now)


def _is_registered_elsewhere() -> bool:
    return settings.stored("events_api_url") not in ("", settings.address()[0])
