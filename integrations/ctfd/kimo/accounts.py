"""CTFd's accounts as KIMO knows them: by id, as a name can change or be taken over."""

from __future__ import annotations

import re
from dataclasses import dataclass

from CTFd.models import Teams, Users
from CTFd.utils.config import is_teams_mode
from CTFd.utils.user import get_current_user


@dataclass(frozen=True)
class Account:
    team: str
    player: str


def logged_in() -> Account:
    """In users mode each user is a team, and so is an administrator who has none."""
    user = get_current_user()
    player = f"user-{user.id}"
    has_team = is_teams_mode() and user.team_id is not None
    return Account(f"team-{user.team_id}" if has_team else player, player)


def display_name(known_as: str) -> str:
    match = re.fullmatch(r"(team|user)-([0-9]{1,9})", known_as)
    if match is None:
        return known_as
    found = (Teams if match[1] == "team" else Users).query.get(int(match[2]))
    return str(found.name) if found else known_as
