"""What a player is shown of an instance or a refusal. KIMO's own messages are withheld."""

from __future__ import annotations

from datetime import datetime

from .api import Json, KimoError

ENDED = ("Expired", "Failed")
PROGRESS = {
    "Pending": "Waiting to start…",
    "Creating": "Starting…",
    "Running": "Your instance is running.",
    "Unhealthy": "Your instance is not answering. Wait for it, or restart it.",
    "Expiring": "Your instance is about to end.",
    "Finished": "Your instance has run to its end.",
    "Expired": "Your instance has ended.",
    "Failed": "Your instance failed. Start it again, and tell the organisers if that fails too.",
}
# Why a Pending instance waits, by its `status.reason`.
WAITS = {
    "AwaitingApply": "Your instance starts in a few seconds…",
    "SetNotFound": "This challenge's round is not scheduled now. Your instance waits until it is.",
}
REFUSALS = {
    "already_exists": "You already have an instance of this challenge.",
    "instance_expired": "This instance has ended.",
    "not_an_extension": "This instance cannot run any longer than it already will.",
    "not_found": "This challenge is not set up. Please tell the organisers.",
    "not_started": "This instance has not started yet.",
    "policy_violation": "The rules of this event do not allow that now.",
    "pow_required": "The proof of work was not accepted. Please try again.",
    "round_over": "The last round of this challenge is over, so it cannot be started any more.",
    "team_limit": "You have as many instances as are allowed. Stop one first.",
}
UNREACHABLE = "The instance service cannot be reached. Please try again in a moment."


def unix(text: str) -> int:
    return int(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp())


def phase(instance: Json) -> str:
    if instance["metadata"].get("deletionTimestamp"):
        return "Expired"
    return str(instance.get("status", {}).get("phase", "Pending"))


def current(instances: list[Json]) -> Json | None:
    """The one to show: a launched one before one that waits, and that before one that has ended."""

    def rank(instance: Json) -> tuple[bool, bool]:
        return phase(instance) in ENDED, phase(instance) == "Pending"

    by_age = sorted(instances, key=lambda it: str(it["metadata"]["creationTimestamp"]))
    return min(reversed(by_age), key=rank, default=None)


def panel(instance: Json | None, extend_minutes: int, now: float) -> Json:
    """The state of a player's panel. Times are seconds from `now`, so no browser's clock counts."""
    if instance is None or phase(instance) in ENDED:
        text = PROGRESS[phase(instance)] if instance else "Start an instance of your own."
        return {"text": text, "actions": ["start"]}
    state, status = phase(instance), instance.get("status", {})
    shown: Json = {"phase": state, "text": PROGRESS.get(state, state), "actions": ["stop"]}
    if state == "Pending":
        shown["text"] = WAITS.get(status.get("reason"), shown["text"])
    if place := instance.get("queue_position"):
        shown["text"] = f"All instances are in use. You are number {place} in the queue."
    if instance["expires_at"]:
        # `now` is cut to the second, and it is better to promise too little.
        shown["seconds_left"] = max(0, unix(instance["expires_at"]) - int(now) - 1)
    if status.get("startedAt") and state != "Finished":
        shown["endpoints"] = status.get("endpoints", [])
        shown["names"] = {it["endpoint"]: it["name"] for it in status.get("namedEndpoints", [])}
        shown["actions"].insert(0, "restart")
        if extend_minutes and instance["expires_at"]:
            shown["actions"].insert(0, "extend")
            shown["extension"] = _offer(instance, extend_minutes, now)
    return shown


def shared_panel(instance: Json | None, now: float) -> Json:
    """The panel for the one instance that all teams use, which none of them may touch."""
    shown = {**panel(instance, 0, now), "actions": []}
    is_up = bool(shown.get("endpoints"))
    return {**shown, "text": "All teams share this instance." if is_up else "It is not up yet."}


def extension(instance: Json, minutes: int) -> Json:
    """The request for `minutes` more, or for all that can still be added if that is less."""
    if 0 < _addable_seconds(instance, minutes) < minutes * 60:
        return {"until": instance["allowance"]["latest"]}
    return {"by": f"{minutes}m"}


def refusal(error: KimoError) -> str:
    return UNREACHABLE if error.is_outage else REFUSALS.get(error.code, "That was refused.")


def _offer(instance: Json, minutes: int, now: float) -> Json:
    """The Extend button's label, and why it adds less than `minutes`, nothing, or nothing yet."""
    allowance, seconds = instance.get("allowance", {}), _addable_seconds(instance, minutes)
    offer: Json = {"label": f"Extend by {_span(seconds or minutes * 60)}"}
    if seconds == 0:
        return {**offer, "why_not": f"It cannot be extended: it already runs {_limit(instance)}."}
    if allowance.get("extensions_left") == 0:
        return {**offer, "why_not": "You have used all your extensions."}
    if seconds < minutes * 60:
        offer["note"] = f"Only {_span(seconds)} can be added. It then runs {_limit(instance)}."
    if opening := allowance.get("extend_from"):
        offer["opens_in"] = max(1, unix(opening) - int(now))
    return offer


def _addable_seconds(instance: Json, minutes: int) -> int:
    """How much of `minutes` fits between the deadline and the latest one that KIMO allows."""
    latest, deadline = instance.get("allowance", {}).get("latest"), instance["expires_at"]
    if not (latest and deadline):
        return minutes * 60
    return max(0, min(minutes * 60, unix(latest) - unix(deadline)))


def _limit(instance: Json) -> str:
    """Which limit `allowance.latest` is, in words that follow "it runs"."""
    latest = unix(instance["allowance"]["latest"])
    round_end = instance["status"].get("window", {}).get("endAt")
    if round_end and unix(round_end) == latest:
        return "until the round ends"
    return "for as long as the organisers allow"


def _span(seconds: int) -> str:
    """Rounded down, as it is better to promise too little."""
    return f"{seconds // 60} min" if seconds >= 60 else f"{seconds} s"
