"""A real CTFd with the plugin copied in, and its users."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import requests
from cluster import until

PLUGIN = Path(__file__).resolve().parents[2] / "kimo"
PASSWORD = "only-for-this-test"


class User:
    def __init__(self, url):
        self.url, self.http = url, requests.Session()

    def submit(self, path, **form):
        self.http.post(self.url + path, form | {"nonce": self._nonce(path)}).raise_for_status()
        self.http.headers["CSRF-Token"] = self._nonce("/")

    def send(self, method, path, body=None, **options):
        body = {} if body is None and method != "GET" else body
        return self.http.request(method, self.url + path, json=body, **options)

    def api(self, method, path, body=None):
        """Calls CTFd's own API."""
        response = self.send(method, f"/api/v1/{path}", body)
        assert response.ok, response.text
        return response.json().get("data")

    def kimo(self, challenge, action=None, body=None):
        path = f"/plugins/kimo/challenges/{challenge}"
        return self.send("POST", f"{path}/{action}", body) if action else self.send("GET", path)

    def start(self, cluster, challenge, template):
        """Starts an instance, and waits until it runs."""
        self.kimo(challenge, "start").raise_for_status()
        cluster.endpoint(template, self.account)

    def attempt(self, challenge, flag):
        body = {"challenge_id": challenge, "submission": flag}
        return self.send("POST", "/api/v1/challenges/attempt", body).json()["data"]

    def _nonce(self, path):
        return re.search(r"'csrfNonce': \"(\w+)\"", self.http.get(self.url + path).text)[1]


class Site:
    def __init__(self, url, mode):
        self.url, self.mode, self.admin, self.users = url, mode, User(url), 0
        login = {"name": "admin", "email": "admin@example.org", "password": PASSWORD}
        self.admin.submit("/setup", ctf_name="Finals", user_mode=mode, **login)

    def player(self, team=None):
        """A new user, whose `account` is what KIMO should know it by."""
        self.users += 1
        login = {"name": f"player{self.users}", "password": PASSWORD}
        user = User(self.url)
        email = {"email": f"{login['name']}@example.org"}
        user.id = self.admin.api("POST", "users", login | email)["id"]
        user.account = self._known_as("user", user.id)
        if team:
            self.admin.api("POST", f"teams/{team}/members", {"user_id": user.id})
            user.account, user.team = self._known_as("team", team), team

        def log_in():
            # CTFd allows ten logins in five seconds.
            with contextlib.suppress(requests.HTTPError):
                user.submit("/login", **login)
                return True

        until(log_in)
        return user

    def _known_as(self, kind, id):
        created = datetime.fromisoformat(self.admin.api("GET", f"{kind}s/{id}")["created"])
        return f"{kind}-{id}-{int(created.timestamp()):x}"

    def team(self, name):
        """The first player of a new team."""
        return self.player(self.admin.api("POST", "teams", {"name": name, "password": "x"})["id"])

    def challenge(self, template, **fields):
        """Created with the request that ctfcli makes."""
        common = {"name": template, "category": "web", "description": "", "value": 100}
        body = common | {"type": "kimo", "state": "visible", "template": template} | fields
        return self.admin.api("POST", "challenges", body)["id"]

    @contextlib.contextmanager
    def configured(self, **settings):
        self.admin.api("PATCH", "configs", settings)
        try:
            yield
        finally:
            self.admin.api("PATCH", "configs", dict.fromkeys(settings))


@contextlib.contextmanager
def shared_cache(folder):
    """With CTFD_WORKERS, the environment for that many workers and a Redis of their own."""
    if "CTFD_WORKERS" not in os.environ:
        yield {}
        return
    path = folder / "redis"
    command = ["redis-server", "--port", "0", "--unixsocket", path, "--save", ""]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as redis:
        try:
            until(path.exists)
            yield {"REDIS_URL": f"unix://{path}", "WEB_CONCURRENCY": os.environ["CTFD_WORKERS"]}
        finally:
            redis.terminate()


@contextlib.contextmanager
def running(folder, mode, environment, version=None):
    """`version` is one for CTFd to claim in place of its own."""
    shutil.copytree(Path(os.environ["CTFD_DIR"]) / "CTFd", folder / "CTFd")
    shutil.copytree(Path(os.environ["CTFD_DIR"]) / "migrations", folder / "migrations")
    shutil.copytree(PLUGIN, folder / "CTFd/plugins/kimo")
    if version:
        with (folder / "CTFd/__init__.py").open("a") as source:
            source.write(f"__version__ = {version!r}\n")
    settings = {
        "DATABASE_URL": f"sqlite:///{folder}/ctfd.db",
        "SECRET_KEY": PASSWORD,
        "UPDATE_CHECK": "false",
    }
    if "WEB_CONCURRENCY" in environment:
        # As CTFd's image does, so that the workers do not race to create the tables.
        command = [sys.executable, "-c", "import CTFd; CTFd.create_app()"]
        subprocess.run(command, cwd=folder, env=settings | environment, check=True)
    with socket.create_server(("127.0.0.1", 0)) as listener, (folder / "log").open("w") as log:
        flags = [f"--bind=fd://{listener.fileno()}", "--worker-class=gevent", "--timeout=120"]
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *flags, "CTFd:create_app()"],
            cwd=folder,
            env=settings | environment,
            pass_fds=[listener.fileno()],
            stdout=log,
            stderr=log,
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        yield Site(url, mode)
    finally:
        server.send_signal(2)
        server.wait()
