"""A client of KIMO's REST API."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Callable
from datetime import datetime, timezone
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, urlsplit

import requests

Json = dict[str, Any]

# KIMO gives up on the cluster by itself, and then says why. A read leaves it time for one request
# to the cluster, and a write for several.
CONNECT_TIMEOUT_SECONDS = 3
READ_TIMEOUT_SECONDS = 12
WRITE_TIMEOUT_SECONDS = 35
EXAMPLE_URL = "http://kimo-api.kimo-system"


def unix(text: str) -> int:
    return int(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp())


def rfc3339(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_base_url(url: str) -> bool:
    """Whether it is an HTTP URL without a login, to which a path can be appended."""
    try:
        parts = urlsplit(url)
        is_http = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_http and not re.search(r"[?#@\s]", url)


class KimoError(Exception):
    """KIMO's own error, or `unreachable` if it gave none."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code, self.message = status, code, message

    @property
    def http_status(self) -> int:
        """What the plugin's own route answers with."""
        return 503 if self.is_outage else self.status

    def log(self, logger: logging.Logger) -> None:
        logger.warning("KIMO: %s: %r", self.code, self.message)

    @property
    def is_outage(self) -> bool:
        """Whether KIMO is down or misconfigured, so that the request itself may be fine."""
        return self.status >= 500 or self.status == 401

    @property
    def is_outcome_unknown(self) -> bool:
        """Whether a write may have happened all the same."""
        return self.code in ("unreachable", "outcome_unknown")


class Api:
    def __init__(self, url: str, key: str, before_call: Callable[[], None] = lambda: None) -> None:
        if not is_base_url(url):
            cause = f"KIMO's URL must be like {EXAMPLE_URL}, with no ?, # or @"
            raise KimoError(503, "not_configured", cause)
        self._url = url.rstrip("/").removesuffix("/api/v1") + "/api/v1/"
        self._key, self._before_call = key, before_call
        # KIMO's clock at its last answer, in Unix seconds.
        self.now = time.time()
        # What admission had to say about this client's writes.
        self.warnings: list[str] = []

    def templates(self) -> list[Json]:
        return self._list("templates")

    def template(self, name: str) -> Json:
        return dict(self._call("GET", ["templates", name]))

    def instances(self, template: str | None = None, team: str | None = None) -> list[Json]:
        return self._list("instances", params={"challenge": template, "team": team})

    def instance(self, name: str) -> Json:
        return dict(self._call("GET", ["instances", name]))

    def puzzle(self, template: str) -> Json:
        return dict(self._call("GET", ["pow", "challenge"], params={"template": template}))

    def launch(self, order: Json) -> Json:
        return dict(self._call("POST", ["instances"], json=order))

    def extend(self, name: str, change: Json) -> None:
        """If the answer to an `until` is lost, this looks whether the deadline has moved."""
        try:
            self._call("PATCH", ["instances", name, "extend"], json=change)
        except KimoError as error:
            may_have_happened = error.is_outcome_unknown and "until" in change
            if not (may_have_happened and self._runs_until(name, change["until"])):
                raise

    def restart(self, name: str) -> None:
        self._call("POST", ["instances", name, "restart"])

    def stop(self, name: str) -> None:
        """Succeeds if it has gone already."""
        try:
            self._call("DELETE", ["instances", name])
        except KimoError as error:
            if error.code != "not_found":
                raise

    def verify(self, template: str, team: str, flag: str) -> Json:
        submission = {"template": template, "team": team, "flag": flag}
        return dict(self._call("POST", ["flags", "verify"], json=submission))

    def send_events_to(self, url: str, secret: str) -> None:
        self._call("POST", ["webhooks", "configure"], json={"url": url, "secret": secret})

    def _runs_until(self, name: str, until: str) -> bool:
        try:
            deadline = self.instance(name).get("expires_at")
        except KimoError:
            return False
        return deadline is not None and unix(deadline) >= unix(until)

    def _list(self, kind: str, **parts: Any) -> list[Json]:
        found = self._call("GET", [kind], **parts)
        if isinstance(found, list) and all(isinstance(it, dict) and "spec" in it for it in found):
            return found
        raise KimoError(503, "unreachable", f"the answer from {self._url} is not KIMO's")

    def _call(self, method: str, path: list[str], **parts: Any) -> Any:
        if any(not segment.strip(".") for segment in path):
            raise KimoError(404, "not_found", "nothing can have that name")
        self._before_call()
        timeout = READ_TIMEOUT_SECONDS if method == "GET" else WRITE_TIMEOUT_SECONDS
        try:
            response = requests.request(
                method,
                self._url + "/".join(quote(segment, safe="") for segment in path),
                headers={"Authorization": f"Bearer {self._key}"},
                timeout=(CONNECT_TIMEOUT_SECONDS, timeout),
                allow_redirects=False,
                **parts,
            )
            body = None if response.status_code == 204 else response.json()
            self.now = parsedate_to_datetime(response.headers["Date"]).timestamp()
            if not 200 <= response.status_code < 300:
                refusal = dict(body or {})
                raise KimoError(response.status_code, refusal["code"], refusal["message"])
        except (requests.RequestException, KeyError, TypeError, ValueError) as error:
            # Only its kind: the text of one about a header would quote the key.
            cause = f"no usable answer from {self._url} ({type(error).__name__})"
            raise KimoError(503, "unreachable", cause) from None
        self.warnings += _warnings(response, body)
        return body


def _warnings(response: requests.Response, body: Any) -> list[str]:
    """They are in the body, or in Warning headers if the answer has no body."""
    if isinstance(body, dict):
        return list(body.get("warnings", []))
    quoted = re.findall(r'299 - "((?:[^"\\]|\\.)*)"', response.headers.get("Warning", ""))
    return [re.sub(r'\\(["\\])', r"\1", text) for text in quoted]
