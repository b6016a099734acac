"""What Extend offers, and what it asks of KIMO.

It asks for an absolute time, so a request that is repeated, or that races another, counts once.
"""

from __future__ import annotations

import re

from .api import Json, rfc3339, unix

UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
DURATION_PART = r"([0-9]{1,6}(?:\.[0-9]+)?)(ms|s|m|h|d)"
MAX_SECONDS = 100 * 365 * 86400


def offer(instance: Json, minutes: int, now: float) -> Json:
    """The Extend button's label, and why it adds less than `minutes`, nothing, or nothing yet."""
    allowance, seconds = instance.get("allowance", {}), _addable_seconds(instance, minutes)
    left = allowance.get("extensions_left")
    # The browser sends `deadline` back, which shows whether it has missed an extension.
    shown: Json = {"label": "Extend", "deadline": unix(instance["expires_at"])}
    if seconds == 0:
        return {**shown, "why_not": f"It cannot be extended: it already runs {_limit(instance)}."}
    if left == 0:
        return {**shown, "why_not": "You have used all your extensions."}
    shown["label"] = f"Extend by {_span(seconds)}"
    notes = []
    if seconds < minutes * 60:
        notes.append(f"Only {_span(seconds)} can be added. It then runs {_limit(instance)}.")
    if left is not None:
        notes.append("1 extension left." if left == 1 else f"{left} extensions left.")
    if notes:
        shown["note"] = " ".join(notes)
    if opening := allowance.get("extend_from"):
        shown["opens_in"] = max(1, unix(opening) - int(now))
    return shown


def for_player(instance: Json, minutes: int) -> Json:
    """The request for `minutes` more, or for all that can still be added if that is less."""
    if not instance["expires_at"]:
        return {"by": f"{minutes}m"}
    # If nothing can be added, this asks for it all, so that KIMO refuses and names the limit.
    seconds = _addable_seconds(instance, minutes) or minutes * 60
    return {"until": rfc3339(unix(instance["expires_at"]) + seconds)}


def for_organiser(by: str, deadline: int | None, ttl: str | None) -> Json:
    """The request for `by` more than the `deadline` that was shown, or than a `ttl` yet to run."""
    seconds = _duration_seconds(by)
    if seconds and deadline is not None:
        return {"until": rfc3339(deadline + seconds)}
    if seconds and (ttl_seconds := _duration_seconds(ttl or "")):
        return {"ttl": f"{ttl_seconds + seconds}s"}
    # KIMO says best what is wrong with it.
    return {"by": by}


def _duration_seconds(text: str) -> int | None:
    """Of a duration such as `1h30m`, or None if it is not one."""
    if not re.fullmatch(rf"\+?(?:{DURATION_PART})+", text):
        return None
    parts = re.findall(DURATION_PART, text)
    seconds = round(sum(float(number) * UNIT_SECONDS[unit] for number, unit in parts))
    return seconds if seconds <= MAX_SECONDS else None


def _addable_seconds(instance: Json, minutes: int) -> int:
    """How much of `minutes` fits between the deadline and the latest one that KIMO allows."""
    latest = instance.get("allowance", {}).get("latest")
    if not latest:
        return minutes * 60
    return max(0, min(minutes * 60, unix(latest) - unix(instance["expires_at"])))


def _limit(instance: Json) -> str:
    """Which limit `allowance.latest` is, in words that follow "it runs"."""
    latest = unix(instance["allowance"]["latest"])
    round_end = instance["status"].get("window", {}).get("endAt")
    if round_end and unix(round_end) == latest:
        return "until the round ends"
    return "for as long as the organisers allow"


def _span(seconds: int) -> str:
    parts = zip(divmod(seconds, 60), ("min", "s"), strict=True)
    return " ".join(f"{number} {unit}" for number, unit in parts if number)
