"""The challenge type `kimo`. Scoring, static or dynamic, is CTFd's own."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NoReturn

from CTFd.cache import cache
from CTFd.exceptions.challenges import ChallengeCreateException, ChallengeUpdateException
from CTFd.models import db
from CTFd.plugins.challenges import BaseChallenge, ChallengeResponse
from CTFd.utils import get_config
from CTFd.utils.user import get_current_user, is_admin
from flask import current_app
from flask import request as current_request
from werkzeug.exceptions import BadRequest, ServiceUnavailable

from . import accounts, cases, fields, instances, settings
from .api import Json, KimoError
from .models import KimoChallenge

PAGES = ("create", "update", "view")
OWN_FIELDS = ("template", "extend_minutes", "stop_on_solve")
# Far more than a flag has, and less than KIMO takes.
MAX_FLAG_CHARS = 4096
NOT_JUDGED = "Flags cannot be checked right now. This did not count, so please try again soon."


class KimoType(BaseChallenge):
    id = "kimo"
    name = "kimo"
    templates = {page: f"/plugins/kimo/templates/{page}.html" for page in PAGES}  # noqa: RUF012
    scripts = {page: f"/plugins/kimo/assets/{page}.js" for page in PAGES}  # noqa: RUF012
    route = "/plugins/kimo/assets/"
    challenge_model = KimoChallenge

    @classmethod
    def create(cls, request: Any) -> Any:
        try:
            return super().create(_as_request(fields.for_create(_given(request), _field_names())))
        except (ChallengeCreateException, ValueError) as error:
            _refuse(error)

    @classmethod
    def update(cls, challenge: KimoChallenge, request: Any) -> Any:
        given = _given(request)
        try:
            if fields.is_manifest(given):
                data = fields.for_sync(given, _field_names(), challenge.manifest_value)
            else:
                data = fields.for_edit(given, challenge.initial)
            # CTFd 3.8.2 refuses a null scoring field, so those are cleared here.
            for name in fields.SCORING:
                if name in data and data[name] is None:
                    setattr(challenge, name, data.pop(name))
            return super().update(challenge, _as_request(data))
        except (ChallengeUpdateException, ValueError) as error:
            _refuse(error)

    @classmethod
    def read(cls, challenge: KimoChallenge) -> dict[str, Any]:
        shown: Json = super().read(challenge)
        if not is_admin():
            return shown
        shown |= {name: getattr(challenge, name) for name in OWN_FIELDS}
        # ctfcli reads with a token and this parameter. CTFd's own pages use neither here.
        has_token = "Authorization" in current_request.headers
        if has_token and current_request.args.get("view") == "admin":
            return fields.for_ctfcli(shown, challenge.manifest_value)
        return shown

    @classmethod
    def delete(cls, challenge: KimoChallenge) -> None:
        cases.detach(challenge)
        super().delete(challenge)

    @classmethod
    def attempt(cls, challenge: KimoChallenge, request: Any) -> Any:
        """CTFd's own flags count too, except in an outage: attempts are then not counted."""
        local = super().attempt(challenge, request) if challenge.flags else None
        flag = (request.form or request.get_json())["submission"].strip()
        try:
            if len(flag) <= MAX_FLAG_CHARS and _is_right(challenge, flag, has_local=bool(local)):
                return ChallengeResponse(status="correct", message="Correct")
        except KimoError as error:
            error.log(current_app.logger)
            _leave_unjudged(challenge)
        return local or ChallengeResponse(status="incorrect", message="Incorrect")

    @classmethod
    def solve(cls, user: Any, team: Any, challenge: KimoChallenge, request: Any) -> None:
        super().solve(user, team, challenge, request)
        if not challenge.stop_on_solve:
            return
        try:
            api = settings.connect()
            if instances.template(api, challenge.template).mode != "shared":
                for instance in api.instances(challenge.template, accounts.logged_in().team):
                    api.stop(instance["metadata"]["name"])
        except KimoError as error:
            current_app.logger.warning("KIMO: a solved instance runs on: %r", error.message)


def _given(request: Any) -> Json:
    return dict(request.form or request.get_json())


def _as_request(data: Json) -> SimpleNamespace:
    return SimpleNamespace(form=None, get_json=lambda: data)


def _field_names() -> set[str]:
    return set(KimoChallenge.__mapper__.column_attrs.keys()) - {"id", "manifest_value"}


def _refuse(cause: Exception) -> NoReturn:
    """Answers 400 in the form of CTFd's API. CTFd would answer its own exceptions with 500."""
    db.session.rollback()
    error: Any = BadRequest()
    error.data = {"success": False, "errors": {"": [str(cause)]}}
    raise error from cause


def _is_right(challenge: KimoChallenge, flag: str, *, has_local: bool) -> bool:
    api, account = settings.connect(), accounts.logged_in()
    # JSON allows a lone surrogate, which is in no flag and which KIMO would refuse.
    flag = flag.encode(errors="replace").decode()
    try:
        # Even if the template has no flag now, a running instance may hold one from before.
        answer = api.verify(challenge.template, account.team, flag)
    except KimoError as error:
        may_be_local_only = has_local and error.code == "not_found"
        if may_be_local_only and not _has_flag(api.template(challenge.template)):
            return False
        raise
    if answer["verdict"] == "other_team" and not is_admin():
        cases.record(challenge, account, owner=answer["team"])
    return bool(answer["verdict"] == "correct")


def _has_flag(template: Json) -> bool:
    spec = template["spec"]
    return "flag" in spec or bool(spec.get("flagSecretRef", {}).get("name"))


def _leave_unjudged(challenge: KimoChallenge) -> NoReturn:
    """Aborts the request, as CTFd would record any verdict that `attempt` returned."""
    # CTFd has already counted the attempt against its rate limit, under this cache key.
    account = get_current_user().account_id
    limit = int(get_config("incorrect_submissions_per_min", default=10))
    timeout = int(get_config("max_attempts_timeout", 300))
    key = f"account_kpm_{account}_{challenge.id}_{limit}_{timeout}"
    if cache.get(key):
        cache.inc(key, -1)
        cache.expire(key, 60)
    error: Any = ServiceUnavailable()
    # The one status that themes show without counting an attempt.
    error.data = {"success": True, "data": {"status": "ratelimited", "message": NOT_JUDGED}}
    raise error
