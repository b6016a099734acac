"""Where KIMO is: from the environment, or else from the settings page."""

from __future__ import annotations

import base64
import hashlib
import os

from cryptography.fernet import Fernet, InvalidToken
from CTFd.models import db
from flask import current_app

from .api import Api, KimoError
from .models import KimoSettings

# Administrators can download any table, so these are encrypted with CTFd's SECRET_KEY.
ENCRYPTED = ("api_key", "events_secret")


def stored(name: str) -> str:
    """Empty if it is not set, or was encrypted under another SECRET_KEY."""
    return _read(KimoSettings.query.first(), name)


def _read(row: KimoSettings | None, name: str) -> str:
    value = str(getattr(row, name, None) or "")
    try:
        return str(_cipher().decrypt(value.encode()).decode()) if name in ENCRYPTED else value
    except InvalidToken:
        return ""


def store(**values: str | int) -> None:
    row = KimoSettings.query.first() or KimoSettings()
    for name, value in values.items():
        text = _cipher().encrypt(str(value).encode()).decode() if name in ENCRYPTED else value
        setattr(row, name, text)
    db.session.add(row)
    db.session.commit()


def _cipher() -> Fernet:
    secret = current_app.config["SECRET_KEY"]
    digest = hashlib.sha256(b"kimo/" + (secret if isinstance(secret, bytes) else secret.encode()))
    return Fernet(base64.urlsafe_b64encode(digest.digest()))


def is_from_environment() -> bool:
    return bool(os.environ.get("KIMO_URL") or os.environ.get("KIMO_API_KEY"))


def address() -> tuple[str, str]:
    """The URL and the key, both from one place, so that no edit can send a key somewhere else."""
    if is_from_environment():
        return os.environ.get("KIMO_URL", "").strip(), os.environ.get("KIMO_API_KEY", "").strip()
    row = KimoSettings.query.first()
    return _read(row, "url"), _read(row, "api_key")


def connect() -> Api:
    url, key = address()
    if url and not key and not is_from_environment():
        cause = "CTFd's SECRET_KEY has changed. Set a fixed one, and enter KIMO's key again."
        raise KimoError(503, "not_configured", cause)
    if not (url and key):
        raise KimoError(503, "not_configured", "KIMO's URL and key are not both set")
    # A commit frees the database connection, so that a slow KIMO cannot exhaust CTFd's pool.
    return Api(url, key, before_call=db.session.commit)
