"""CTFd's accounts as KIMO knows them: by id, as a name can change or be taken over."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import timezone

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
    team = user.team if is_teams_mode() else None
    return Account(known_as(team or user), known_as(user))


def find(identifier: str) -> Teams | Users | None:
    """The account that KIMO knows by `identifier`, unless it has been deleted."""
    match = re.match(r"(team|user)-([0-9]{1,9})-", identifier)
    found = match and (Teams if match[1] == "team" else Users).query.get(int(match[2]))
    return found if found and known_as(found) == identifier else None


def display_name(identifier: str) -> str:
    found = find(identifier)
    return str(found.name) if found else identifier


def known_as(account: Teams | Users) -> str:
    """With the second of its creation, as a new account can get the id of one that was deleted."""
    kind = "team" if isinstance(account, Teams) else "user"
    created = account.created.replace(tzinfo=timezone.utc).timestamp() if account.created else 0
    return f"{kind}-{account.id}-{int(created):x}"
