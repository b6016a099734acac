"""Checking that an event comes from KIMO, as Standard Webhooks defines it."""

from __future__ import annotations

import base64
import hmac
import secrets
from collections.abc import Mapping

PREFIX = "whsec_"
TOLERANCE_SECONDS = 300


def new_secret() -> str:
    return PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def is_genuine(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> bool:
    """Whether `body` was signed with `secret`, and lately. `headers` has lower-case names."""
    sent = headers.get("webhook-timestamp", "")
    if not (secret and sent.isascii() and sent.isdigit() and len(sent) < 20):
        return False
    signed = f"{headers.get('webhook-id', '')}.{sent}.".encode() + body
    digest = hmac.digest(base64.b64decode(secret.removeprefix(PREFIX)), signed, "sha256")
    expected = b"v1," + base64.b64encode(digest)
    offers = headers.get("webhook-signature", "").encode().split()
    is_recent = abs(now - int(sent)) <= TOLERANCE_SECONDS
    return is_recent and any(hmac.compare_digest(offer, expected) for offer in offers)
