"""The instances that count against a team's limit, and which of them a player may stop."""

from __future__ import annotations

from CTFd.models import Tracking
from CTFd.utils.user import get_current_user

from . import accounts, guards, instances, view
from .accounts import Account
from .api import Api, Json, KimoError, unix
from .models import KimoChallenge


def holders(api: Api, account: Account) -> list[Json]:
    live = [it for it in api.instances(team=account.team) if view.phase(it) not in view.ENDED]
    return [_describe(api, it, account) for it in live]


def stop(api: Api, account: Account, uid: str) -> None:
    """`uid` is looked up among the team's own instances. It is no error if it has gone."""
    for instance in api.instances(team=account.team):
        if instance["metadata"]["uid"] == uid:
            if not _may_stop(api, instance, account):
                guards.refuse(403, "That instance is not yours to stop.")
            api.stop(instance["metadata"]["name"])


def _describe(api: Api, instance: Json, account: Account) -> Json:
    shown = {
        "id": instance["metadata"]["uid"],
        "challenge": _challenge_name(instance["spec"]["templateRef"]),
        "may_stop": _may_stop(api, instance, account),
    }
    if player := instance["spec"].get("player"):
        shown["player"] = accounts.display_name(player)
    if instance["expires_at"] and instance.get("status", {}).get("startedAt"):
        shown["seconds_left"] = view.seconds_left(unix(instance["expires_at"]), api.now)
    return shown


def _challenge_name(template: str) -> str:
    """A hidden one is named only to a team that has opened it, as organisers can launch early."""
    challenges = KimoChallenge.query.filter_by(template=template).all()
    if challenge := next(filter(guards.is_open, challenges), None):
        return str(challenge.name)
    for challenge in challenges:
        opened = Tracking.query.filter_by(type="challenges.open", target=challenge.id)
        if opened.filter(Tracking.user_id.in_(_member_ids())).first():
            return f"{challenge.name} (hidden)"
    return "A hidden challenge" if challenges else "A deleted challenge"


def _may_stop(api: Api, instance: Json, account: Account) -> bool:
    """Not one that all teams share, nor that of a teammate who could stop it."""
    player = instance["spec"].get("player")
    teammate = accounts.find(player) if player and player != account.player else None
    if teammate and not teammate.banned and teammate.id in _member_ids():
        return False
    try:
        return instances.template(api, instance["spec"]["templateRef"]).mode != "shared"
    except KimoError as error:
        if error.code != "not_found":
            raise
        return True


def _member_ids() -> list[int]:
    user = get_current_user()
    return [member.id for member in user.team.members] if user.team else [user.id]
