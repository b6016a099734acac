"""KIMO on the local control plane, as `cargo demo --keep` leaves it."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import requests

ROOT = Path(__file__).resolve().parents[4]
PATIENCE_SECONDS = 90


def until(look):
    """Returns the first true thing that `look` does."""
    end = time.monotonic() + PATIENCE_SECONDS
    while not (seen := look()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.25)
    return seen


class Cluster:
    def __init__(self, instructions):
        exports = dict(
            shlex.split(line)[1].split("=", 1) for line in re.findall("export .*", instructions)
        )
        self.key = exports["KIMO_API_KEY"]
        self.url = "http://" + re.search(r"PATCH (\S+)/api/v1", instructions)[1]
        self.environment = os.environ | exports

    def kubectl(self, *words, given=None):
        command = ["kubectl", *words]
        return subprocess.check_output(command, input=given, env=self.environment, text=True)

    def apply(self, kind, name, **fields):
        version = "v1" if kind == "Secret" else "kimo.kimo.io/v1alpha1"
        manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields
        self.kubectl("apply", "-f-", given=json.dumps(manifest))

    def template(self, name, **changes):
        """A web challenge with a flag for each team."""
        self.apply("Secret", name, stringData={"key": "long enough to derive flags from"})
        port = {"name": "http", "containerPort": 8080, "expose": True, "via": "http"}
        spec = {
            "ttl": "30m",
            "flagSecretRef": {"name": name},
            "flag": {"perTeam": True},
            "container": {"image": "example.org/web:1", "ports": [port]},
        }
        self.apply("ChallengeTemplate", name, spec=spec | changes)

    @contextlib.contextmanager
    def policy(self, **spec):
        self.apply("LifecyclePolicy", "all", spec=spec)
        try:
            yield
        finally:
            self.kubectl("delete", "lifecyclepolicy", "all")

    def instances(self, template):
        """By team."""
        found = requests.get(
            f"{self.url}/api/v1/instances?challenge={template}",
            headers={"Authorization": f"Bearer {self.key}"},
        )
        return {instance["spec"]["team"]: instance for instance in found.json()}

    def endpoint(self, template, team):
        """Waits until the team's instance runs."""
        return until(
            lambda: self.instances(template).get(team, {}).get("status", {}).get("endpoint")
        )

    def secret(self, name, key, namespace="default"):
        show = f"-o=go-template={{{{.data.{key} | base64decode}}}}"
        return self.kubectl("get", "secret", name, "-n", namespace, show)

    def flag(self, template, team):
        """What the team would find in its pod, as none runs here."""
        return self.secret(self.instances(template)[team]["metadata"]["name"] + ".flag", "flag")


@contextlib.contextmanager
def running(folder):
    log = folder / "demo.log"
    with log.open("w") as output:
        command = ["cargo", "demo", "--keep", "--no-story"]
        demo = subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=subprocess.STDOUT)
    try:
        # It may have to be built first, so there is no time limit.
        while "Authorization" not in log.read_text():
            assert demo.poll() is None, log.read_text()
            time.sleep(0.5)
        yield Cluster(log.read_text())
    finally:
        demo.send_signal(signal.SIGINT)
        demo.wait()
