"""Who may use a route. These repeat CTFd's checks, which it makes only on its own routes."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NoReturn

from CTFd.cache import cache
from CTFd.models import Challenges, Solves
from CTFd.utils import get_config
from CTFd.utils.config import is_teams_mode
from CTFd.utils.config.visibility import challenges_visible
from CTFd.utils.dates import ctf_paused, ctf_started, ctftime
from CTFd.utils.user import authed, get_current_user, is_admin
from flask import abort, jsonify, make_response, request

from .api import Json
from .models import KimoChallenge

# CTFd's own check of release times and audiences, in the versions after 3.8.7 that have those.
can_access_challenge: Callable[[Any, Any], bool] | None
try:
    from CTFd.utils.modules import can_access_challenge  # type: ignore[no-redef]
except ImportError:
    can_access_challenge = None

PAUSED = "The event is paused."
MAX_BYTES = 16 * 1024
# For each player. Administrators have no limit.
READS_A_MINUTE = 240
ACTIONS_A_MINUTE = 20


def refuse(status: int, message: str) -> NoReturn:
    abort(make_response(jsonify(message=message), status))
    raise AssertionError("abort returned")


def check_size() -> None:
    is_unmeasured = request.content_length is None and "Transfer-Encoding" in request.headers
    if is_unmeasured or (request.content_length or 0) > MAX_BYTES:
        refuse(413, f"Send at most {MAX_BYTES} bytes, with a Content-Length.")


def body() -> Json:
    try:
        given = request.get_json(silent=True) if request.get_data() else {}
    except RecursionError:
        given = None
    return given if isinstance(given, dict) else refuse(400, "Send a JSON object.")


def text_field(name: str) -> str:
    value = body().get(name)
    if not isinstance(value, str) or not value.strip():
        refuse(400, f"The field {name} is missing.")
    return value.strip()


def time_field(name: str) -> int | None:
    """An optional time in Unix seconds."""
    value = body().get(name)
    if value is not None and not (isinstance(value, int) and 0 <= value < 2**33):
        refuse(400, f"The field {name} must be a time in Unix seconds.")
    return value


def check_csrf() -> None:
    """CTFd skips its CSRF check for any Authorization header, but verifies one only with JSON."""
    if request.method not in ("GET", "HEAD") and not request.is_json:
        refuse(403, "Send JSON.")
    check_size()


def check_player() -> None:
    """Passes during a pause, as instances run on and their deadlines still come."""
    check_csrf()
    if not authed():
        refuse(403, "Log in first.")
    user = get_current_user()
    # CTFd looks for bans before it looks at tokens.
    if user.banned or (user.team and user.team.banned):
        refuse(403, "You are banned from this event.")
    if is_admin():
        return
    _check_rate(user.id)
    if get_config("verify_emails") and not user.verified:
        refuse(403, "Confirm your email address first.")
    if is_teams_mode() and user.team is None:
        refuse(403, "Join a team first.")
    if not challenges_visible():
        refuse(403, "The challenges are not open to players.")
    if not ctftime():
        refuse(403, "The event has ended." if ctf_started() else "The event has not started.")


def is_paused() -> bool:
    return bool(ctf_paused()) and not is_admin()


def check_not_paused() -> None:
    if is_paused():
        refuse(403, PAUSED)


def forbid_caching(response: Any) -> Any:
    """All teams use the same URLs, so a cache would show one team another's instance."""
    response.headers["Cache-Control"] = "no-store"
    return response


def is_open(challenge: KimoChallenge) -> bool:
    """Whether the user can see it, and has solved all that must come first."""
    if is_admin():
        return True
    if challenge.state in ("hidden", "locked") or not _is_released(challenge):
        return False
    required = (challenge.requirements or {}).get("prerequisites", [])
    if not required:
        return True
    # One that has been deleted is required of nobody.
    existing = {one.id for one in Challenges.query.filter(Challenges.id.in_(required))}
    solves = Solves.query.filter_by(account_id=get_current_user().account_id)
    return existing <= {solve.challenge_id for solve in solves}


def open_challenge(challenge_id: int) -> KimoChallenge:
    challenge: KimoChallenge | None = KimoChallenge.query.filter_by(id=challenge_id).first()
    if challenge is None or not is_open(challenge):
        refuse(404, "There is no such challenge.")
    return challenge


def _is_released(challenge: KimoChallenge) -> bool:
    if can_access_challenge is not None:
        return can_access_challenge(challenge, get_current_user())
    # Should CTFd move its check, a challenge that needs it stays closed.
    return all(getattr(challenge, name, None) is None for name in ("scheduled_at", "module_id"))


def _check_rate(user_id: int) -> None:
    is_action = request.method == "POST"
    key = f"kimo_rate_{user_id}_{is_action}_{int(time.time() // 60)}"
    count = int(cache.inc(key))
    cache.expire(key, 120)
    if count > (ACTIONS_A_MINUTE if is_action else READS_A_MINUTE):
        refuse(429, "That is too many requests. Please wait a minute.")
