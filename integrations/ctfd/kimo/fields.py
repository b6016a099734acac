"""The fields of a `kimo` challenge, as forms and ctfcli send them.

Each `for_` function that takes `given` returns it with every field in its type, or raises
ValueError with what to change.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any

Fields = dict[str, Any]

MAX_MINUTES = 24 * 60
MAX_NUMBER = 2**31 - 1
SWITCH = {"true": True, "on": True, "1": True, "false": False, "0": False, "": False}
FUNCTIONS = ("static", "linear", "logarithmic")
SCORING = ("initial", "decay", "minimum")
# What a field that a manifest leaves out goes back to.
DEFAULTS = {"extend_minutes": 30, "stop_on_solve": False} | dict.fromkeys(SCORING)
# ctfcli sends all of these with each sync, and none of CTFd's forms does.
MANIFEST_KEYS = {"name", "category", "description", "attribution", "type", "state"}


def is_manifest(given: Mapping[str, Any]) -> bool:
    """Whether an update is ctfcli's, which describes the whole challenge."""
    # ctfcli hides the challenge while it syncs.
    return given.keys() >= MANIFEST_KEYS and given["state"] == "hidden" and "id" not in given


def for_create(given: Mapping[str, Any], names: Collection[str]) -> Fields:
    """A whole challenge, with the defaults for what is left out. `names` are the known fields."""
    for name in given:
        if name not in names:
            close = difflib.get_close_matches(name, names, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise ValueError(f"{name} is not a field of a kimo challenge{hint}")
    data = DEFAULTS | _typed({"template": None, **given})
    if not data.get("function"):
        if data["decay"] is None and (data["initial"], data["minimum"]) != (None, None):
            raise ValueError("decay must be given with initial or minimum")
        # As for CTFd's own `dynamic` type, whose manifests often leave the function out.
        data["function"] = "logarithmic" if data["decay"] else "static"
    if data["function"] != "static" and data["initial"] is None:
        data["initial"] = data.get("value")
    return data | {"manifest_value": data.get("value")}


def for_sync(given: Mapping[str, Any], names: Collection[str], last_value: int | None) -> Fields:
    """A manifest for an existing challenge, whose last manifest had `last_value`."""
    data = for_create(given, names)
    value, initial = data.get("value"), data["initial"]
    has_changed = None not in (value, last_value) and value != last_value
    if data["function"] != "static" and has_changed and value != initial:
        raise ValueError(
            f"value must equal initial ({initial}), from which dynamic scoring starts; "
            "change both, or remove initial"
        )
    return data


def for_edit(given: Mapping[str, Any], stored_initial: int | None) -> Fields:
    """An update of only the fields that it names."""
    data = _typed(given)
    if data.get("initial", stored_initial) != stored_initial:
        data["manifest_value"] = None
    return data


def for_ctfcli(shown: Mapping[str, Any], manifest_value: int | None) -> Fields:
    """A challenge in a form that ctfcli's `verify` and `mirror` get right.

    If ctfcli finds a scoring field, it takes those three for the whole of `extra`, and so drops
    `template`. It also wants `logic` in the manifest if it finds that, and has no use for a value
    that solves have lowered.
    """
    data = {name: value for name, value in shown.items() if name not in (*SCORING, "logic")}
    if shown["function"] in ("linear", "logarithmic"):
        data["value"] = shown["initial"] if manifest_value is None else manifest_value
    return data | {"scoring": {name: shown[name] for name in SCORING}}


def _typed(given: Mapping[str, Any]) -> Fields:
    data = dict(given)
    if "template" in data:
        template = data["template"]
        if not isinstance(template, str) or not 0 < len(template.strip()) <= 253:
            raise ValueError("template must be the name of a ChallengeTemplate")
        data["template"] = template.strip()
    if "extend_minutes" in data:
        data["extend_minutes"] = _number(data, "extend_minutes", 0, MAX_MINUTES)
    for name in ("value", *SCORING):
        if data.get(name) == "":
            data[name] = None
        elif data.get(name) is not None:
            data[name] = _number(data, name, 0 if name == "decay" else -MAX_NUMBER, MAX_NUMBER)
    if "stop_on_solve" in data:
        text = str(data["stop_on_solve"]).lower()
        if text not in SWITCH:
            raise ValueError("stop_on_solve must be true or false")
        data["stop_on_solve"] = SWITCH[text]
    if data.get("function") and data["function"] not in FUNCTIONS:
        raise ValueError("function must be static, linear or logarithmic")
    if data.get("logic", "any") != "any":
        raise ValueError("logic must be any, as one flag solves a kimo challenge")
    if data.get("type", "kimo") != "kimo":
        raise ValueError("type must stay kimo; delete the challenge to give it another")
    return data


def _number(data: Fields, name: str, least: int, most: int) -> int:
    text = str(data[name]).removesuffix(".0")
    if not (re.fullmatch("-?[0-9]{1,10}", text) and least <= int(text) <= most):
        raise ValueError(f"{name} must be a whole number from {least} to {most}")
    return int(text)
