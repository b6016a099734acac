"""What the plugin stores. Times are Unix seconds, which every database exports alike."""

from __future__ import annotations

from CTFd.models import Challenges, db


class KimoChallenge(Challenges):
    __tablename__ = "kimo_challenges"
    __mapper_args__ = {"polymorphic_identity": "kimo"}  # noqa: RUF012

    id = db.Column(db.Integer, db.ForeignKey("challenges.id", ondelete="CASCADE"), primary_key=True)
    template = db.Column(db.String(253), nullable=False)
    extend_minutes = db.Column(db.Integer, nullable=False, default=30)
    stop_on_solve = db.Column(db.Boolean, nullable=False, default=False)
    # The `value` that ctfcli last sent. With dynamic scoring, CTFd overwrites its own.
    manifest_value = db.Column(db.Integer)


class KimoSettings(db.Model):
    """At most one row. CTFd's own settings will not do: its API shows them all to a browser."""

    __tablename__ = "kimo_settings"

    id = db.Column(db.Integer, primary_key=True)
    url = db.Column(db.Text)
    api_key = db.Column(db.Text)
    events_url = db.Column(db.Text)
    events_secret = db.Column(db.Text)
    # Which KIMO was told to send events here, and when.
    events_api_url = db.Column(db.Text)
    events_since = db.Column(db.BigInteger)


class KimoEvent(db.Model):
    """An event that has been taken in, kept for as long as KIMO might repeat it."""

    __tablename__ = "kimo_events"

    id = db.Column(db.Integer, primary_key=True)
    event_id = db.Column(db.String(128), nullable=False, unique=True)
    received = db.Column(db.BigInteger, nullable=False, index=True)
    namespace = db.Column(db.String(63), nullable=False)
    instance = db.Column(db.String(253), nullable=False)
    template = db.Column(db.String(253), nullable=False)
    team = db.Column(db.String(256), nullable=False, index=True)
    player = db.Column(db.String(256))
    type = db.Column(db.String(64))
    reason = db.Column(db.String(128))
    # The deadline, for as long as `instance.expiring` is the last word on the instance.
    warn_until = db.Column(db.BigInteger, index=True)


class KimoSharedFlag(db.Model):
    """One submission of a flag by a team other than its own."""

    __tablename__ = "kimo_shared_flags"

    id = db.Column(db.Integer, primary_key=True)
    at = db.Column(db.BigInteger, nullable=False)
    # Set to null before the challenge is deleted, or the row would go with it.
    challenge_id = db.Column(db.Integer, db.ForeignKey("challenges.id", ondelete="CASCADE"))
    # Accounts as KIMO knows them, such as `team-7-6b2ec1a0`.
    team = db.Column(db.String(256), nullable=False)
    player = db.Column(db.String(256), nullable=False)
    owner = db.Column(db.String(256), nullable=False)
    # Shown once the challenge or the account has been deleted.
    challenge_name = db.Column(db.Text)
    team_name = db.Column(db.Text)
    player_name = db.Column(db.Text)
    owner_name = db.Column(db.Text)

    challenge = db.relationship(Challenges)
