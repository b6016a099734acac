"""Columns for the names in shared-flag cases, for how instances ended, and for ctfcli.

All may be null, so the rows of an older backup fit. A new installation has them from `kimo1`.
"""

from __future__ import annotations

from typing import Any

from sqlalchemy import BigInteger, Column, Integer, String, Text, inspect

revision = "kimo2"
down_revision = "kimo1"

COLUMNS = {
    "kimo_challenges": {"manifest_value": Integer},
    "kimo_events": {"type": String(64), "reason": String(128)},
    "kimo_settings": {"events_api_url": Text, "events_since": BigInteger},
    "kimo_shared_flags": dict.fromkeys(
        ("challenge_name", "team_name", "player_name", "owner_name"), Text
    ),
}
TEAM_INDEX = "ix_kimo_events_team"


def upgrade(op: Any) -> None:
    inspector = inspect(op.get_bind())
    for table, columns in COLUMNS.items():
        present = {column["name"] for column in inspector.get_columns(table)}
        for name, kind in columns.items():
            if name not in present:
                op.add_column(table, Column(name, kind))
    if all(index["name"] != TEAM_INDEX for index in inspector.get_indexes("kimo_events")):
        op.create_index(TEAM_INDEX, "kimo_events", ["team"])
