"""The routes behind a player's panel."""

from __future__ import annotations

from flask import Blueprint, current_app, request

from . import accounts, guards, instances, settings, view
from .api import Json, KimoError

routes = Blueprint("kimo_player", __name__)
routes.before_request(guards.check_player)
routes.after_request(guards.forbid_caching)

CHALLENGE = "/challenges/<int(max=2147483647):challenge_id>"


@routes.errorhandler(KimoError)
def explain(error: KimoError) -> tuple[Json, int]:
    if error.is_outage or error.code not in view.REFUSALS:
        error.log(current_app.logger)
    return {"message": view.refusal(error)}, error.http_status


class PlayerContext:
    """The logged-in account, the challenge that it asks about, and a client of KIMO."""

    def __init__(self, challenge_id: int) -> None:
        challenge = guards.open_challenge(challenge_id)
        # Each call to KIMO commits, after which the row would be loaded again.
        template_name, self.extend_minutes = challenge.template, int(challenge.extend_minutes)
        self.account = accounts.logged_in()
        self.api = settings.connect()
        self.template = instances.template(self.api, template_name)
        if self.template.mode == "shared" and request.method == "POST":
            guards.refuse(403, "All teams share this instance, so only organisers can change it.")

    def instance(self) -> Json | None:
        return view.current(instances.visible(self.api, self.template, self.account))

    def own(self) -> Json:
        return self.instance() or guards.refuse(404, "You have no instance of this challenge.")

    def panel(self) -> Json:
        instance = self.instance()
        if self.template.mode == "shared":
            return view.shared_panel(instance, self.api.now)
        return view.panel(instance, self.extend_minutes, self.api.now)


@routes.get(CHALLENGE)
def show(challenge_id: int) -> Json:
    return PlayerContext(challenge_id).panel()


@routes.get(CHALLENGE + "/puzzle")
def puzzle(challenge_id: int) -> Json:
    ctx = PlayerContext(challenge_id)
    return ctx.api.puzzle(ctx.template.name)


@routes.post(CHALLENGE + "/start")
def start(challenge_id: int) -> Json:
    ctx, given = PlayerContext(challenge_id), guards.body()
    work = {key: given.get(key) for key in ("powChallenge", "powNonce")}
    owner = instances.owner(ctx.template, ctx.account)
    ctx.api.launch({"template": ctx.template.name, **owner, **work})
    return ctx.panel()


@routes.post(CHALLENGE + "/extend")
def extend(challenge_id: int) -> Json:
    ctx = PlayerContext(challenge_id)
    if not (minutes := ctx.extend_minutes):
        guards.refuse(403, "Instances of this challenge cannot be extended.")
    instance = ctx.own()
    ctx.api.extend(instance["metadata"]["name"], view.extension(instance, minutes))
    return ctx.panel()


@routes.post(CHALLENGE + "/restart")
def restart(challenge_id: int) -> Json:
    ctx = PlayerContext(challenge_id)
    ctx.api.restart(ctx.own()["metadata"]["name"])
    return ctx.panel()


@routes.post(CHALLENGE + "/stop")
def stop(challenge_id: int) -> Json:
    ctx = PlayerContext(challenge_id)
    ctx.api.stop(ctx.own()["metadata"]["name"])
    return ctx.panel()
