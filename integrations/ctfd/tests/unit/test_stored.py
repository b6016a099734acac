"""The plugin opens the tables of each earlier version.

Each file in `stored` is a dump from a real CTFd, named after the last migration that it had. Here
CTFd is a stand-in that has only the table `challenges`.
"""

import importlib
import itertools
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from flask import Flask
from flask_sqlalchemy import SQLAlchemy

DUMPS = sorted(Path(__file__).with_name("stored").glob("*.sql"))
MIGRATIONS = str(Path(__file__).parents[2] / "kimo" / "migrations")

db = SQLAlchemy()


class Challenges(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    type = db.Column(db.String(80))
    __mapper_args__ = {"polymorphic_identity": "standard", "polymorphic_on": type}  # noqa: RUF012


@pytest.fixture(scope="module")
def plugin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "CTFd.models", SimpleNamespace(db=db, Challenges=Challenges))
        names = ("models", "schema", "settings")
        yield SimpleNamespace(**{name: importlib.import_module(f"kimo.{name}") for name in names})


@pytest.fixture(
    params=itertools.product(DUMPS, (True, False)), ids=lambda it: f"{it[0].stem}-{it[1]}"
)
def upgraded(request, plugin):
    """A database that held a dump, and has had the later migrations, or as on SQLite all."""
    dump, knows_revision = request.param
    app = Flask(__name__)
    app.config.update(
        SQLALCHEMY_DATABASE_URI="sqlite://",
        SQLALCHEMY_TRACK_MODIFICATIONS=False,
        SECRET_KEY="only-for-this-test",
    )
    db.init_app(app)
    with app.app_context():
        Challenges.__table__.create(db.engine)
        script = "INSERT INTO challenges VALUES (1, 'kimo');" + dump.read_text()
        db.engine.raw_connection().executescript(script)
        if knows_revision:
            migrate(db.engine, since=dump.stem)
        else:
            plugin.schema.run_all_migrations(db.engine)
        yield db.engine


def migrate(engine, since):
    migrations = ScriptDirectory(MIGRATIONS, version_locations=[MIGRATIONS])
    with engine.begin() as connection:
        operations = Operations(MigrationContext.configure(connection))
        for migration in reversed(list(migrations.iterate_revisions("head", since))):
            migration.module.upgrade(operations)


def schema(engine):
    inspector = sqlalchemy.inspect(engine)
    return {
        table: (
            {it["name"]: (str(it["type"]), it["nullable"]) for it in inspector.get_columns(table)},
            sorted(map(str, inspector.get_indexes(table))),
            sorted(map(str, inspector.get_unique_constraints(table))),
            sorted(map(str, inspector.get_foreign_keys(table))),
        )
        for table in inspector.get_table_names()
        if table.startswith("kimo_")
    }


def test_an_upgrade_and_a_new_installation_both_give_the_tables_of_the_models(upgraded):
    modelled, installed = (sqlalchemy.create_engine("sqlite://") for _ in range(2))
    db.metadata.create_all(modelled)
    migrate(installed, since=None)
    assert schema(upgraded) == schema(installed) == schema(modelled)


@pytest.mark.usefixtures("upgraded")
def test_the_models_read_the_rows(plugin):
    challenge = plugin.models.KimoChallenge.query.one()
    assert (challenge.template, challenge.extend_minutes) == ("notes", 15)
    assert challenge.stop_on_solve
    event = plugin.models.KimoEvent.query.one()
    assert (event.event_id, event.team, event.warn_until) == (
        "evt_1",
        "team-7-6b2ec1a0",
        1803924060,
    )
    shared = plugin.models.KimoSharedFlag.query.one()
    assert (shared.challenge, shared.owner) == (challenge, "team-9-6b2ec2b7")


@pytest.mark.usefixtures("upgraded")
def test_the_sealed_settings_still_open(plugin):
    stored = [plugin.settings.stored(name) for name in ("url", "api_key", "events_secret")]
    assert stored == ["http://kimo-api.kimo-system.svc", "the-api-key", "the-events-secret"]
