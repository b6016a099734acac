"""A way to KIMO that can be cut, can hang, and can lose an answer."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Handler(BaseHTTPRequestHandler):
    def forward(self):
        relay = self.server
        relay.is_answering.wait()
        if not relay.is_up:
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {"Authorization": self.headers["Authorization"]}
        answer = requests.request(
            self.command, relay.target + self.path, data=body, headers=headers
        )
        if self.command == "PATCH" and relay.after_patch:
            relay.is_up = relay.after_patch != "go down"
            return
        self.send_response(answer.status_code)
        self.end_headers()
        self.wfile.write(answer.content)

    do_GET = do_POST = do_PATCH = do_DELETE = forward

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def relaying(target):
    """Set its `is_up`, clear `is_answering`, or set `after_patch` to "hang up" or "go down"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as relay:
        relay.target, relay.url = target, f"http://127.0.0.1:{relay.server_port}"
        relay.is_up, relay.after_patch, relay.is_answering = True, None, threading.Event()
        relay.is_answering.set()
        threading.Thread(target=relay.serve_forever).start()
        try:
            yield relay
        finally:
            relay.is_answering.set()
            relay.shutdown()
