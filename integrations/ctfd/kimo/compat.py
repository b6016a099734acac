"""Which versions of CTFd the plugin works with."""

from __future__ import annotations

import re

MINIMUM = "3.8.2"


def version_problem(version: str) -> str | None:
    """Why the plugin cannot run in this version of CTFd, if it cannot."""
    if _numbers(version) >= _numbers(MINIMUM):
        return None
    return f"The KIMO plugin is off: it needs CTFd {MINIMUM} or later, and this is {version}."


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)[:3]]
