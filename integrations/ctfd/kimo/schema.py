"""Bringing the plugin's tables up to date as CTFd starts."""

from __future__ import annotations

from pathlib import Path

from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from CTFd.models import db
from sqlalchemy.engine import Engine

MIGRATIONS = str(Path(__file__).with_name("migrations"))


def upgrade() -> None:
    from CTFd.plugins import migrations

    migrations.upgrade(plugin_name="kimo")
    # On SQLite, CTFd only creates missing tables. It runs no migration, and stores no revision.
    if db.engine.name == "sqlite":
        run_all_migrations(db.engine)


def run_all_migrations(engine: Engine) -> None:
    """Each migration skips what is there already, so this is safe at every start."""
    scripts = ScriptDirectory(MIGRATIONS, version_locations=[MIGRATIONS])
    with engine.begin() as connection:
        operations = Operations(MigrationContext.configure(connection))
        for migration in reversed(list(scripts.walk_revisions())):
            migration.module.upgrade(operations)
