"""The fields that a `kimo` challenge adds, as forms and ctfcli send them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

MAX_MINUTES = 24 * 60
SWITCH = {"true": True, "on": True, "1": True, "false": False, "0": False, "": False}


def clean(given: Mapping[str, Any], *, is_new: bool) -> dict[str, Any]:
    """Returns `given` with each field in its type, or raises ValueError with what to change."""
    data = dict(given)
    if is_new or "template" in data:
        template = data.get("template")
        if not isinstance(template, str) or not 0 < len(template.strip()) <= 253:
            raise ValueError("template must be the name of a ChallengeTemplate")
        data["template"] = template.strip()
    if "extend_minutes" in data:
        text = str(data["extend_minutes"])
        if not (text.isdecimal() and len(text) < 5 and int(text) <= MAX_MINUTES):
            raise ValueError(f"extend_minutes must be a whole number from 0 to {MAX_MINUTES}")
        data["extend_minutes"] = int(text)
    if "stop_on_solve" in data:
        text = str(data["stop_on_solve"]).lower()
        if text not in SWITCH:
            raise ValueError("stop_on_solve must be true or false")
        data["stop_on_solve"] = SWITCH[text]
    if data.get("logic", "any") != "any":
        raise ValueError("logic must be any, as one flag solves a kimo challenge")
    # As for CTFd's own `dynamic` type, whose manifests often leave the function out.
    if is_new and data.get("decay") and not data.get("function"):
        data["function"] = "logarithmic"
    return data
