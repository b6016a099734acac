"""The plugin's tables. Restoring a backup makes them through this, and never through `load`."""

from __future__ import annotations

from typing import Any

from CTFd.models import db

revision = "kimo1"
down_revision = None

TABLES = ("kimo_challenges", "kimo_events", "kimo_settings", "kimo_shared_flags")


def upgrade(op: Any) -> None:
    db.metadata.create_all(op.get_bind(), tables=[db.metadata.tables[name] for name in TABLES])
