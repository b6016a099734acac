"""Finding the instances that an account may see."""

from __future__ import annotations

from dataclasses import dataclass

from CTFd.cache import cache

from . import view
from .accounts import Account
from .api import Api, Json

# Spares KIMO one call for each poll of each player.
TEMPLATE_CACHE_SECONDS = 30
# Shorter, so that players soon see that a template has been mended.
BROKEN_TEMPLATE_CACHE_SECONDS = 3


@dataclass(frozen=True)
class Template:
    name: str
    namespace: str
    mode: str
    is_broken: bool


def template(api: Api, name: str) -> Template:
    key = f"kimo_template_v2_{name}"
    known = cache.get(key)
    if known is None:
        found = api.template(name)
        is_broken = view.template_problem(found) is not None
        mode = found["spec"].get("instanceMode", "perTeam")
        known = found["metadata"]["namespace"], mode, is_broken
        timeout = BROKEN_TEMPLATE_CACHE_SECONDS if is_broken else TEMPLATE_CACHE_SECONDS
        cache.set(key, known, timeout=timeout)
    return Template(name, *known)


def owner(template: Template, account: Account) -> Json:
    """The fields of a launch that say whose instance it is."""
    if template.mode == "perPlayer":
        return {"team": account.team, "player": account.player}
    return {"team": account.team}


def visible(api: Api, template: Template, account: Account) -> list[Json]:
    if template.mode == "shared":
        return api.instances(template.name)
    wanted = owner(template, account).items()
    return [it for it in api.instances(template.name, account.team) if wanted <= it["spec"].items()]
