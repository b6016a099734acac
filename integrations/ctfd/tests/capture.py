"""Prints the plugin's tables as SQL, with a row in each, as a real CTFd on SQLite stores them.

Run it in a checkout of CTFd that has the plugin in `CTFd/plugins/kimo`.
"""

import contextlib
import os
import sqlite3
import sys
import tempfile

TEAM, PLAYER, NOW = "team-7-6b2ec1a0", "user-12-6b2ec0f4", 1803924000


def fill():
    from CTFd.models import db
    from CTFd.plugins.kimo import settings
    from CTFd.plugins.kimo.models import KimoChallenge, KimoEvent, KimoSharedFlag

    settings.store(
        url="http://kimo-api.kimo-system.svc",
        api_key="the-api-key",
        events_url="https://ctfd.example.org/plugins/kimo/events",
        events_secret="the-events-secret",
        events_api_url="http://kimo-api.kimo-system.svc",
        events_since=NOW,
    )
    challenge = KimoChallenge(name="Notes", template="notes", extend_minutes=15, stop_on_solve=True)
    challenge.manifest_value = 100
    names = {
        "challenge_name": "Notes",
        "team_name": "Red",
        "player_name": "al",
        "owner_name": "Blue",
    }
    who = {"team": TEAM, "player": PLAYER}
    about = {"namespace": "ctf", "instance": "notes-team-7", "template": "notes"}
    about |= {"type": "instance.expiring", "reason": "DeadlineNear"}
    db.session.add(challenge)
    db.session.add(KimoEvent(event_id="evt_1", received=NOW, warn_until=NOW + 60, **about, **who))
    db.session.add(
        KimoSharedFlag(at=NOW, challenge=challenge, owner="team-9-6b2ec2b7", **who, **names)
    )
    db.session.commit()


with tempfile.NamedTemporaryFile() as file:
    os.environ.update(
        DATABASE_URL=f"sqlite:///{file.name}", SECRET_KEY="only-for-this-test", UPDATE_CHECK="false"
    )
    sys.path.insert(0, os.getcwd())
    from CTFd import create_app

    with contextlib.redirect_stdout(sys.stderr), create_app().app_context():
        fill()
    for statement in sqlite3.connect(file.name).iterdump():
        if "kimo_" in statement.partition("(")[0]:
            print("\n".join(line.rstrip() for line in statement.splitlines()))
