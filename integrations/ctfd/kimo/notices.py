"""What the stored events tell one team: that an instance is about to end, or how it ended.

CTFd's own notifications go to everyone, so each page asks for its team's instead.
"""

from __future__ import annotations

import time
from typing import Any

from CTFd.cache import cache
from flask import Blueprint, jsonify
from sqlalchemy import or_

from . import accounts, guards, instances, settings, view
from .accounts import Account
from .api import Json, KimoError, unix
from .models import KimoChallenge, KimoEvent

# An instance is Expiring for this long before its deadline.
EXPIRING_SECONDS = 60
# An extension that leaves it Expiring may send no event, so KIMO is asked for a while longer.
RECHECK_SECONDS = 300
# An instance whose last event came this close to the end of a round ended with it.
ROUND_END_TOLERANCE_SECONDS = 15
ROUND_END_CACHE_SECONDS = 25 * 3600
FINAL_PHASES = {"instance.expired": "Expired", "instance.failed": "Failed"}

routes = Blueprint("kimo_notices", __name__)
routes.before_request(guards.check_player)
routes.after_request(guards.forbid_caching)


@routes.get("/notices")
def notices() -> Any:
    account = accounts.logged_in()
    due = _events_of(account).filter(KimoEvent.warn_until > time.time() - RECHECK_SECONDS)
    # Plain rows, as each call to KIMO commits, after which a model would be loaded again.
    events = due.with_entities(*KimoEvent.__table__.columns).all()
    return jsonify([shown for event in events if (shown := _warning(event))])


def remember_round(template: instances.Template, instance: Json) -> None:
    """No event says that a round has ended, and the instance that shows its end is deleted then."""
    key, end = f"kimo_round_end_{template.name}", view.round_end(instance)
    if end and cache.get(key) != end:
        cache.set(key, end, timeout=ROUND_END_CACHE_SECONDS)


def last_ending(template: instances.Template, account: Account) -> str | None:
    """How the account's last instance ended, unless somebody stopped it."""
    events = _events_of(account).filter_by(template=template.name, namespace=template.namespace)
    last = events.order_by(KimoEvent.id.desc()).first()
    if last is None or last.type not in FINAL_PHASES:
        return None
    round_end = cache.get(f"kimo_round_end_{template.name}") or 0
    with_round = abs(last.received - round_end) <= ROUND_END_TOLERANCE_SECONDS
    return view.ending(FINAL_PHASES[last.type], last.reason, with_round=with_round)


def _events_of(account: Account) -> Any:
    is_own = or_(KimoEvent.player.is_(None), KimoEvent.player == account.player)
    return KimoEvent.query.filter_by(team=account.team).filter(is_own)


def _warning(event: Any) -> Json | None:
    challenges = KimoChallenge.query.filter_by(template=event.template)
    challenge = next(filter(guards.is_open, challenges), None)
    if challenge is None:
        return None
    shown = {"id": event.event_id, "challenge": challenge.name, "challenge_id": challenge.id}
    try:
        timing = _present_timing(event, challenge.extend_minutes)
    except KimoError as error:
        # With KIMO down, a warning that may be out of date is better than none.
        seconds = view.seconds_left(event.warn_until, time.time())
        timing = {"seconds_left": seconds} if error.is_outage and seconds else None
    return shown | timing if timing else None


def _present_timing(event: Any, extend_minutes: int) -> Json | None:
    """The time left and the offer to extend, if the instance is still about to end."""
    api = settings.connect()
    instance = api.instance(event.instance)
    # A receiver hears of every namespace, and another CTF may have the same names.
    if instance["metadata"]["namespace"] != event.namespace or not instance["expires_at"]:
        return None
    if not 0 < unix(instance["expires_at"]) - api.now <= EXPIRING_SECONDS + 1:
        return None
    panel = view.panel(instance, extend_minutes, api.now)
    return {key: panel[key] for key in ("seconds_left", "extension") if key in panel}
