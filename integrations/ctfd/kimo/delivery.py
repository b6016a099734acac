"""Whether KIMO's events arrive, judged by those that did and those that should have."""

from __future__ import annotations

from collections.abc import Iterable

from .api import Json, unix

# How long an event may take before it counts as missing.
GRACE_SECONDS = 15
# How long a delivery counts as proof that the next will work.
FRESH_SECONDS = 600
# KIMO's clock is known only to the second, and an event may leave before its status is written.
CLOCK_TOLERANCE_SECONDS = 3
MISSING = (
    "An event that was due {} ago has not arrived. Check that KIMO's controller can reach this "
    "URL, and press Send events here. The controller's log has the cause."
)


def transition_times(instances: Iterable[Json], clock_offset: float) -> list[float]:
    """The earliest times, on our clock, at which events about these instances can have left."""
    return [
        unix(at) + clock_offset - CLOCK_TOLERANCE_SECONDS
        for instance in instances
        for key in ("launchedAt", "startedAt")
        if (at := instance.get("status", {}).get(key))
    ]


def judge(due: Iterable[float], received: float | None, is_confirmed: bool, now: float) -> Json:
    """The badge. `is_confirmed` if the event last `received` came under the present settings."""
    outstanding = [at for at in due if received is None or received < at]
    if outstanding and now - min(outstanding) > GRACE_SECONDS:
        return badge("danger", "not arriving", MISSING.format(_age(now - min(outstanding))))
    if outstanding:
        return badge("warning", "waiting", "An event is on its way.")
    if received is None or not is_confirmed:
        return badge("warning", "not tested", "No event has arrived with these settings yet.")
    text = f"The last event arrived {_age(now - received)} ago."
    if now - received > FRESH_SECONDS:
        return badge("secondary", "quiet", text)
    return badge("success", "arriving", text)


def badge(style: str, label: str, text: str) -> Json:
    return {"style": style, "label": label, "text": text}


def _age(seconds: float) -> str:
    if seconds < 120:
        return f"{max(0, int(seconds))} s"
    return f"{int(seconds // 60)} min" if seconds < 7200 else f"{int(seconds // 3600)} h"
