"""Stopping the instances of an account that has been banned."""

from __future__ import annotations

from typing import Any

from CTFd.models import Teams, Users
from flask import current_app, request

from . import accounts, settings
from .api import KimoError

# CTFd has no hook for a ban. These are the routes that set one, with their models and parameters.
BANNING_ENDPOINTS = {
    "api.teams_team_public": (Teams, "team_id"),
    "api.users_user_public": (Users, "user_id"),
}


def stop_instances_after_ban(response: Any) -> Any:
    """Runs after each request. The ban holds even if KIMO cannot be reached."""
    is_edit = request.method == "PATCH" and response.status_code == 200
    if is_edit and request.endpoint in BANNING_ENDPOINTS:
        model, parameter = BANNING_ENDPOINTS[request.endpoint]
        account = model.query.get(request.view_args[parameter])
        if account and account.banned:
            _stop_all(accounts.known_as(account))
    return response


def _stop_all(owner: str) -> None:
    """A team's instances include its players'. A player's do not include the team's."""
    try:
        api = settings.connect()
        for instance in api.instances(team=owner if owner.startswith("team-") else None):
            if owner in (instance["spec"]["team"], instance["spec"].get("player")):
                api.stop(instance["metadata"]["name"])
    except KimoError as error:
        current_app.logger.warning("KIMO: instances of banned %s run on: %r", owner, error.message)
