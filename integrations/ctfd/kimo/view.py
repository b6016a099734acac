"""What a player is shown of an instance or a refusal. KIMO's own messages are withheld."""

from __future__ import annotations

from . import extension
from .api import Json, KimoError, unix

ENDED = ("Expired", "Failed")
PROGRESS = {
    "Pending": "Waiting to start…",
    "Creating": "Starting…",
    "Running": "Your instance is running.",
    "Unhealthy": "Your instance is not answering. Wait for it, or restart it.",
    "Expiring": "Your instance is about to end.",
    "Finished": "Your instance has run to its end.",
    "Expired": "Your instance has expired.",
    "Failed": "Your instance failed. Start it again, and tell the organisers if that fails too.",
}
IDLE = "Start an instance of your own."
BROKEN = "This challenge is broken at the moment. Please tell the organisers."
# Why an instance has not started, by its `status.reason`.
WAITS = {
    "AwaitingApply": "Your instance starts in a few seconds…",
    "SetNotFound": "This challenge's round is not scheduled now. Your instance waits until it is.",
    "SetNotStarted": "This challenge's round has not begun. Your instance starts when it opens.",
    "TeamAtLimit": "You have as many instances as are allowed. This one starts when another ends.",
    "Unschedulable": "The servers are full. Your instance starts when there is room.",
} | dict.fromkeys(
    (
        "CrashLoopBackOff",
        "CreateContainerConfigError",
        "CreateContainerError",
        "ErrImageNeverPull",
        "ErrImagePull",
        "FailedCreate",
        "ImagePullBackOff",
        "InvalidImageName",
        "PolicyViolation",
        "RunContainerError",
        "TemplateNotFound",
        "TemplateNotReady",
    ),
    BROKEN,
)
ROUND_ENDED = "This challenge's round is over, so your instance has ended."
STOPPED = "Your instance was stopped."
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


def template_problem(template: Json | None) -> str | None:
    """For organisers: why nothing can be launched from it, in words that follow its name."""
    if template is None:
        return "does not exist in KIMO's namespace."
    status = template.get("status")
    # It has no status until the controller has seen it, which takes a moment.
    if status is None or status.get("ready"):
        return None
    return f"is not ready: {status.get('message', 'KIMO gives no reason')}"


def round_end(instance: Json) -> int | None:
    end = instance.get("status", {}).get("window", {}).get("endAt")
    return unix(end) if end else None


def ending(final_phase: str, reason: str | None, *, with_round: bool) -> str:
    """How an instance ended, given one of the phases in ENDED."""
    if final_phase == "Expired" and reason == "Stopped":
        return STOPPED
    return ROUND_ENDED if final_phase == "Expired" and with_round else PROGRESS[final_phase]


def own_deadline(instance: Json) -> int | None:
    """None while its TTL has yet to run: `expires_at` is then only a hard stop."""
    is_waiting = instance.get("ttl") and not instance.get("status", {}).get("startedAt")
    return unix(instance["expires_at"]) if instance["expires_at"] and not is_waiting else None


def seconds_left(deadline: int, now: float) -> int:
    """`now` is cut to the second, and it is better to promise too little."""
    return max(0, deadline - int(now) - 1)


def panel(instance: Json | None, extend_minutes: int, now: float) -> Json:
    """The state of a player's panel. Times are seconds from `now`, so no browser's clock counts."""
    if instance is None:
        return {"text": IDLE, "actions": ["start"], "is_idle": True}
    if phase(instance) in ENDED:
        return {"text": _ending_of(instance), "actions": ["start"]}
    state, status = phase(instance), instance.get("status", {})
    shown: Json = {"phase": state, "text": PROGRESS.get(state, state), "actions": ["stop"]}
    if state in ("Pending", "Creating"):
        shown["text"] = WAITS.get(status.get("reason"), shown["text"])
    if (place := instance.get("queue_position")) and status.get("reason") != "TeamAtLimit":
        shown["text"] = f"All instances are in use. You are number {place} in the queue."
    if state == "Pending" and (opening := status.get("window", {}).get("startAt")):
        shown["opens_in"] = max(0, unix(opening) - int(now))
    # Before the start, the deadline is only a hard stop, such as the end of the round.
    if instance["expires_at"] and status.get("startedAt"):
        shown["seconds_left"] = seconds_left(unix(instance["expires_at"]), now)
    if status.get("startedAt") and state != "Finished":
        shown["endpoints"] = status.get("endpoints", [])
        shown["names"] = {it["endpoint"]: it["name"] for it in status.get("namedEndpoints", [])}
        shown["actions"].insert(0, "restart")
        if extend_minutes and instance["expires_at"]:
            shown["actions"].insert(0, "extend")
            shown["extension"] = extension.offer(instance, extend_minutes, now)
    return shown


def shared_panel(instance: Json | None, now: float) -> Json:
    """The panel for the one instance that all teams use, which none of them may touch."""
    shown = {**panel(instance, 0, now), "actions": []}
    if shown.get("endpoints"):
        return {**shown, "text": "All teams share this instance."}
    if shown["text"] == BROKEN:
        return shown
    is_early = "opens_in" in shown
    text = "This challenge's round has not begun." if is_early else "It is not up yet."
    return {**shown, "text": text, "is_idle": False}


def paused(shown: Json) -> Json:
    """A panel during a pause, in which a team can keep or stop its instance but not start one."""
    actions = [action for action in shown["actions"] if action in ("extend", "stop")]
    text = "The event is paused." + (f" {shown['text']}" if "phase" in shown else "")
    return {**shown, "text": text, "actions": actions, "is_idle": False}


def refusal(error: KimoError) -> str:
    return UNREACHABLE if error.is_outage else REFUSALS.get(error.code, "That was refused.")


def _ending_of(instance: Json) -> str:
    status, deadline = instance.get("status", {}), instance["expires_at"]
    # One that is being deleted before its end still has the status of its life.
    if status.get("phase") not in ENDED:
        return STOPPED
    with_round = bool(deadline) and unix(deadline) == round_end(instance)
    return ending(status["phase"], status.get("reason"), with_round=with_round)
