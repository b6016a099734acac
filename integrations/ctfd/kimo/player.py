"""The routes behind a player's panel."""

from __future__ import annotations

from CTFd.cache import cache
from flask import Blueprint, current_app, request

from . import accounts, extension, guards, instances, notices, settings, slots, view
from .api import Json, KimoError, unix

routes = Blueprint("kimo_player", __name__)
routes.before_request(guards.check_player)
routes.after_request(guards.forbid_caching)

CHALLENGE = "/challenges/<int(max=2147483647):challenge_id>"
# Presses of Extend by two teammates count once if they are this close together.
SAME_EXTENSION_SECONDS = 5
ALREADY_EXTENDED = "It has just been extended, so this press did not count."


@routes.errorhandler(KimoError)
def explain(error: KimoError) -> tuple[Json, int]:
    if error.is_outage or error.code not in view.REFUSALS:
        error.log(current_app.logger)
    return {
        "message": view.refusal(error),
        "is_at_limit": error.code == "team_limit",
    }, error.http_status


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
        for warning in self.api.warnings:
            # These name policies and objects of the cluster, so they are for organisers.
            current_app.logger.warning("KIMO: warning for %s: %r", self.account.team, warning)
        instance = self.instance()
        if instance:
            notices.remember_round(self.template, instance)
        if self.template.mode == "shared":
            shown = view.shared_panel(instance, self.api.now)
        else:
            shown = view.panel(instance, self.extend_minutes, self.api.now)
        if instance is None and self.template.is_broken:
            shown |= {"text": view.BROKEN, "is_idle": False}
        elif shown.get("is_idle") and (text := notices.last_ending(self.template, self.account)):
            shown |= {"text": text, "is_idle": False}
        return view.paused(shown) if guards.is_paused() else shown


@routes.get(CHALLENGE)
def show(challenge_id: int) -> Json:
    return PlayerContext(challenge_id).panel()


@routes.get(CHALLENGE + "/puzzle")
def puzzle(challenge_id: int) -> Json:
    guards.check_not_paused()
    ctx = PlayerContext(challenge_id)
    return ctx.api.puzzle(ctx.template.name)


@routes.post(CHALLENGE + "/start")
def start(challenge_id: int) -> Json:
    guards.check_not_paused()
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
    instance, seen = ctx.own(), guards.time_field("deadline")
    key = f"kimo_extender_{instance['metadata']['uid']}"
    # The second press either shows an old deadline, or came just after its page saw the new one.
    is_stale = seen and instance["expires_at"] and seen < unix(instance["expires_at"])
    if is_stale or cache.get(key) not in (None, ctx.account.player):
        return ctx.panel() | {"remark": ALREADY_EXTENDED}
    ctx.api.extend(instance["metadata"]["name"], extension.for_player(instance, minutes))
    cache.set(key, ctx.account.player, timeout=SAME_EXTENSION_SECONDS)
    return ctx.panel()


@routes.post(CHALLENGE + "/restart")
def restart(challenge_id: int) -> Json:
    guards.check_not_paused()
    ctx = PlayerContext(challenge_id)
    ctx.api.restart(ctx.own()["metadata"]["name"])
    return ctx.panel()


@routes.post(CHALLENGE + "/stop")
def stop(challenge_id: int) -> Json:
    ctx = PlayerContext(challenge_id)
    ctx.api.stop(ctx.own()["metadata"]["name"])
    return ctx.panel()


@routes.get("/slots")
def slot_holders() -> Json:
    return {"holders": slots.holders(settings.connect(), accounts.logged_in())}


@routes.post("/slots/stop")
def free_slot() -> Json:
    slots.stop(settings.connect(), accounts.logged_in(), guards.text_field("id"))
    return {}
