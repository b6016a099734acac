"""The routes behind a player's panel."""

from __future__ import annotations

from typing import Any

from flask import Blueprint, current_app, request

from . import accounts, guards, holdings, settings, view
from .api import Json, KimoError

routes = Blueprint("kimo_player", __name__)
routes.before_request(guards.check_player)

CHALLENGE = "/challenges/<int(max=2147483647):challenge_id>"


@routes.errorhandler(KimoError)
def explain(error: KimoError) -> tuple[Json, int]:
    if error.is_outage or error.code not in view.REFUSALS:
        current_app.logger.warning("KIMO: %s: %r", error.code, error.message)
    return {"message": view.refusal(error)}, 503 if error.is_outage else error.status


@routes.after_request
def forbid_caching(response: Any) -> Any:
    """All teams use the same URLs."""
    response.headers["Cache-Control"] = "no-store"
    return response


class Desk:
    """One account's dealings with one challenge."""

    def __init__(self, challenge_id: int) -> None:
        challenge = guards.open_challenge(challenge_id)
        name, self.extend_minutes = challenge.template, int(challenge.extend_minutes)
        self.account = accounts.logged_in()
        self.api = settings.connect()
        self.template = holdings.template(self.api, name)
        if self.template.mode == "shared" and request.method == "POST":
            guards.refuse(403, "All teams share this instance, so only organisers can change it.")

    def instance(self) -> Json | None:
        return view.current(holdings.instances(self.api, self.template, self.account))

    def own(self) -> Json:
        return self.instance() or guards.refuse(404, "You have no instance of this challenge.")

    def panel(self) -> Json:
        instance = self.instance()
        if self.template.mode == "shared":
            return view.shared_panel(instance, self.api.now)
        return view.panel(instance, self.extend_minutes, self.api.now)


@routes.get(CHALLENGE)
def show(challenge_id: int) -> Json:
    return Desk(challenge_id).panel()


@routes.get(CHALLENGE + "/puzzle")
def puzzle(challenge_id: int) -> Json:
    desk = Desk(challenge_id)
    return desk.api.puzzle(desk.template.name)


@routes.post(CHALLENGE + "/start")
def start(challenge_id: int) -> Json:
    desk, given = Desk(challenge_id), guards.body()
    work = {key: given.get(key) for key in ("powChallenge", "powNonce")}
    owner = holdings.owner(desk.template, desk.account)
    desk.api.launch({"template": desk.template.name, **owner, **work})
    return desk.panel()


@routes.post(CHALLENGE + "/extend")
def extend(challenge_id: int) -> Json:
    desk = Desk(challenge_id)
    if not (minutes := desk.extend_minutes):
        guards.refuse(403, "Instances of this challenge cannot be extended.")
    instance = desk.own()
    desk.api.extend(instance["metadata"]["name"], view.extension(instance, minutes))
    return desk.panel()


@routes.post(CHALLENGE + "/restart")
def restart(challenge_id: int) -> Json:
    desk = Desk(challenge_id)
    desk.api.restart(desk.own()["metadata"]["name"])
    return desk.panel()


@routes.post(CHALLENGE + "/stop")
def stop(challenge_id: int) -> Json:
    desk = Desk(challenge_id)
    desk.api.stop(desk.own()["metadata"]["name"])
    return desk.panel()
