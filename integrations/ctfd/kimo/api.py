"""A client of KIMO's REST API."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import requests

Json = dict[str, Any]

# To connect, and to be answered. KIMO gives up on the cluster by itself, and then says why.
TIMEOUT_SECONDS = (3, 35)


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


class Api:
    def __init__(self, url: str, key: str, before_call: Callable[[], None] = lambda: None) -> None:
        self._url = url.rstrip("/").removesuffix("/api/v1") + "/api/v1/"
        self._key, self._before_call = key, before_call
        # KIMO's clock at its last answer, in Unix seconds.
        self.now = time.time()

    def templates(self) -> list[Json]:
        return list(self._call("GET", ["templates"]))

    def template(self, name: str) -> Json:
        return dict(self._call("GET", ["templates", name]))

    def instances(self, template: str | None = None, team: str | None = None) -> list[Json]:
        return list(self._call("GET", ["instances"], params={"challenge": template, "team": team}))

    def puzzle(self, template: str) -> Json:
        return dict(self._call("GET", ["pow", "challenge"], params={"template": template}))

    def launch(self, order: Json) -> None:
        self._call("POST", ["instances"], json=order)

    def extend(self, name: str, change: Json) -> None:
        self._call("PATCH", ["instances", name, "extend"], json=change)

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

    def _call(self, method: str, path: list[str], **parts: Any) -> Any:
        if any(not segment.strip(".") for segment in path):
            raise KimoError(404, "not_found", "nothing can have that name")
        self._before_call()
        try:
            response = requests.request(
                method,
                self._url + "/".join(quote(segment, safe="") for segment in path),
                headers={"Authorization": f"Bearer {self._key}"},
                timeout=TIMEOUT_SECONDS,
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
        return body
