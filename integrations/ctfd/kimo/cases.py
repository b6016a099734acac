"""Storing flags from the wrong team, so that the evidence outlives challenges and accounts."""

from __future__ import annotations

import functools
import time

from CTFd.models import db
from flask import request

from . import accounts, evidence
from .evidence import Party
from .models import KimoChallenge, KimoSharedFlag

# CTFd's routes that delete an account. A captain can use the last to disband the team.
DELETING_ENDPOINTS = ("api.teams_team_public", "api.users_user_public", "api.teams_team_private")


def record(challenge: KimoChallenge, account: accounts.Account, owner: str) -> None:
    who = {"team": account.team, "player": account.player, "owner": owner}
    row = KimoSharedFlag(at=int(time.time()), challenge_id=challenge.id, **who)
    row.challenge_name = challenge.name
    _store_names(row)
    db.session.add(row)
    db.session.commit()


def detach(challenge: KimoChallenge) -> None:
    """Keeps the rows of a challenge that is about to be deleted."""
    rows = KimoSharedFlag.query.filter_by(challenge_id=challenge.id)
    rows.update({"challenge_id": None, "challenge_name": challenge.name})


def keep_names_before_deletion() -> None:
    """Runs before each request. Rows from an earlier version, or its backups, have no names."""
    if request.method == "DELETE" and request.endpoint in DELETING_ENDPOINTS:
        for row in KimoSharedFlag.query.filter_by(team_name=None).all():
            _store_names(row)
        db.session.commit()


def everything() -> list[evidence.Case]:
    find = functools.cache(accounts.find)

    def account(identifier: str, stored_name: str | None) -> Party:
        if found := find(identifier):
            return Party(identifier, found.name)
        # A team that was launched outside CTFd never had another name.
        is_named = stored_name not in (None, identifier)
        return Party(identifier, f"{stored_name} (deleted)" if is_named else identifier)

    def challenge(row: KimoSharedFlag) -> Party:
        if row.challenge:
            return Party(str(row.challenge_id), row.challenge.name or "")
        name = f"{row.challenge_name} (deleted)"
        return Party(name, name)

    return evidence.group(
        evidence.Submission(
            at=row.at,
            challenge=challenge(row),
            team=account(row.team, row.team_name),
            player=account(row.player, row.player_name),
            owner=account(row.owner, row.owner_name),
        )
        for row in KimoSharedFlag.query.order_by(KimoSharedFlag.id).all()
    )


def _store_names(row: KimoSharedFlag) -> None:
    row.team_name = accounts.display_name(row.team)
    row.player_name = accounts.display_name(row.player)
    row.owner_name = accounts.display_name(row.owner)
