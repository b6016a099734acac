"""Managing a challenge with the real ctfcli."""

import subprocess
import sys

import pytest
import yaml


class Project:
    """A ctfcli project with one challenge."""

    def __init__(self, site, folder):
        self.site, self.folder, self.file = site, folder, folder / "one/challenge.yml"
        token = site.admin.api("POST", "tokens")["value"]
        for name in (".ctf", "one"):
            (folder / name).mkdir()
        config = f"[config]\nurl = {site.url}\naccess_token = {token}\n[challenges]\none = one\n"
        (folder / ".ctf/config").write_text(config)

    def write(self, value, **extra):
        common = {"category": "web", "description": "Text", "attribution": "Us", "type": "kimo"}
        # For any type of challenge, `verify` wants `attribution` and `flags` to be spelt out.
        common |= {"flags": []}
        manifest = common | {"name": self.folder.name, "value": value, "extra": extra}
        self.file.write_text(yaml.safe_dump(manifest))

    def run(self, command):
        words = [sys.executable, "-m", "ctfcli", "challenge", command, "one"]
        environment = {"HOME": str(self.folder)}
        return subprocess.run(
            words, cwd=self.folder, env=environment, capture_output=True, text=True
        )

    def stored(self, *names):
        listed = self.site.admin.api("GET", "challenges?view=admin")
        (self.id,) = (it["id"] for it in listed if it["name"] == self.folder.name)
        challenge = self.site.admin.api("GET", f"challenges/{self.id}")
        return tuple(challenge[name] for name in names)


@pytest.fixture
def project(site, tmp_path):
    return Project(site, tmp_path)


def test_a_sync_takes_effect_or_fails_with_its_cause(project):
    project.write(100, template="synced", extend_minutes=5, stop_on_solve=True)
    project.run("install").check_returncode()
    for value in (200, 300):
        project.write(value, template="synced", decay=20, minimum=50)
        project.run("sync").check_returncode()
        assert project.stored("value", "function") == (value, "logarithmic")
    assert project.stored("extend_minutes", "stop_on_solve") == (30, False)

    for extra, cause in [
        ({"extend_minuets": 5}, "did you mean extend_minutes"),
        ({"extend_minutes": "soon"}, "extend_minutes must be a whole number"),
        ({"decay": 20}, "Missing 'minimum'"),
        ({"initial": 300, "decay": 20, "minimum": 50}, "value must equal initial"),
    ]:
        project.write(400, template="synced", **extra)
        refused = project.run("sync")
        assert refused.returncode != 0
        assert "(400)" in refused.stdout
        assert cause in refused.stdout
    assert project.stored("value", "state") == (300, "visible")

    project.write(400, template="synced")
    project.run("sync").check_returncode()
    assert project.stored("value", "function") == (400, "static")


@pytest.mark.parametrize(
    "scoring", [{}, {"function": "logarithmic", "initial": 500, "decay": 20, "minimum": 100}]
)
def test_verify_agrees_and_mirror_keeps_the_template(site, project, scoring):
    project.write(100, template="mirrored", **scoring)
    for command in ("install", "sync", "verify"):
        project.run(command).check_returncode()
    assert project.stored("value") == (scoring.get("initial", 100),)
    site.admin.api("PATCH", f"challenges/{project.id}", {"category": "pwn"})
    assert project.run("verify").returncode != 0
    project.run("mirror").check_returncode()
    mirrored = yaml.safe_load(project.file.read_text())
    assert (mirrored["category"], mirrored["extra"]) == ("pwn", {"template": "mirrored"} | scoring)
    project.run("verify").check_returncode()
